"""Against a real Rails and a real Sidekiq."""
import json
import signal
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.db import transaction
from django.utils import timezone, translation

from django_activejob import Symbol
from django_activejob.models import JobRecord
from tests.sample.jobs import Hold, Note, Raise
from tests.sample.jobs.shared_with_rails import DescribeInRuby, FailInRuby
from tests.sample.models import Order
from tests.support import ledger
from tests.support.processes import ROOT, Process
from tests.support.project import wait_for_states
from tests.support.servers import program
from tests.support.waiting import wait_until

APP = str(ROOT / "tests" / "sample" / "rails" / "app.rb")


class Rails:
    def __init__(self, project):
        self._project = project
        self._sidekiq = program("sidekiq", "ruby-sidekiq ruby-activejob ruby-globalid")

    def run(self, code):
        """Returns the code's value, by way of JSON."""
        output = self._start("ruby", "-r", APP, "-e", f"puts JSON.generate(begin {code} end)")
        return json.loads(output.succeed().splitlines()[-1])

    def start_sidekiq(self):
        sidekiq = self._start(self._sidekiq, "--require", APP, "--concurrency", "1")
        wait_until(lambda: self._project.redis.scard("processes"))
        return sidekiq

    def _start(self, *command):
        env = {"REDIS_URL": self._project.redis_server.url}
        return self._project.enter_context(Process(command, env))


@pytest.fixture
def project(project, redis_server):
    project.set_options(GLOBAL_ID_APP="shop", GLOBAL_ID_MODELS={"Order": "sample.Order"})
    return project.use("sidekiq", redis_server)


@pytest.fixture
def rails(project):
    return Rails(project)


def test_ruby_enqueues_and_python_performs(project, rails):
    order = Order.objects.create()
    rails.run(
        f"""
        Time.zone, I18n.locale = "Tokyo", :"pt-BR"
        DescribeInPythonJob.set(wait: 0.1).perform_later(
          {{a: {{"b" => [:c, nil]}}}}, {{"d" => 1.5}}.with_indifferent_access, :paid, "Zoë",
          Time.utc(2022, 6, 1, 12, 30, 5), Time.zone.local(2022, 6, 1, 9), Date.new(2022, 6, 1),
          1.day + 90.minutes, Order.new({order.pk}), subject_id: 1, branch_ids: [1, 2, 5]
        ).job_id
        """
    )

    project.drain()

    values = [
        *("{'a': {'b': ['c', None]}}", "{'d': 1.5}", "paid", "Zoë"),
        *("2022-06-01 12:30:05+00:00", "2022-06-01 09:00:00+09:00", "2022-06-01"),
        *("1 day, 1:30:00", str(order)),
    ]
    assert ledger.read() == [[values, 1, [1, 2, 5], "pt-br", "Asia/Tokyo"]]


def test_python_enqueues_and_ruby_performs(project, rails):
    order = Order.objects.create()
    moment = datetime(2022, 6, 1, 14, 30, 5, 250, ZoneInfo("Europe/Berlin"))
    values = [{Symbol("a"): {"b": [Symbol("c"), None]}}, "Zoë", moment, date(2022, 6, 1)]
    with translation.override("pt-br"), timezone.override("Asia/Tokyo"):
        DescribeInRuby.perform_later(
            *values, timedelta(minutes=90), order, subject_id=1, branch_ids=[1, 2, 5]
        )
    with transaction.atomic():
        DescribeInRuby.perform_later(subject_id=2)
    failing = FailInRuby.perform_later()

    rails.start_sidekiq()
    [dead] = wait_until(lambda: project.redis.zrange("dead", 0, -1))

    described = [
        *('{:a=>{"b"=>[:c, nil]}}', '"Zoë"', "2022-06-01T12:30:05.000250Z", "Wed, 01 Jun 2022"),
        *("5400 seconds", f"#<struct Order id={order.pk}>"),
    ]
    assert ledger.read() == [
        [described, 1, [1, 2, 5], "pt-BR", "Asia/Tokyo"],
        [[], 2, [], "en", "Europe/Berlin"],
        "ran",
    ]
    assert json.loads(dead)["jid"] == failing.provider_job_id
    assert not project.redis.zcard("retry") and not JobRecord.objects.exists()


def test_a_queue_that_a_ruby_process_serves_is_skipped(project, rails):
    rails.start_sidekiq().signal(signal.SIGSTOP)
    rails.run("FailInRubyJob.perform_later.job_id; FailInRubyJob.perform_later.job_id")
    Note.set(queue="other").perform_later("ours")

    worker = project.start_worker()
    worker.wait_for_output("Skipping the queue 'default', which a Ruby process serves.")
    ledger.wait_for("ours")

    # The stopped process was waiting for one.
    assert project.redis.llen("queue:default") >= 1 and not JobRecord.objects.exists()


def test_sidekiqs_api_sees_our_worker_and_can_stop_it(project, rails):
    jobs = [Note.perform_later(), Raise.perform_later(), Hold.perform_later()]
    worker = project.start_worker("--queues=default")
    wait_until(lambda: project.redis.keys("*:workers") and project.redis.get("stat:failed"))

    seen = rails.run(
        """
        process, stats = Sidekiq::ProcessSet.new.first, Sidekiq::Stats.new
        running = Sidekiq::WorkSet.new.map { |_, _, work| work["payload"]["jid"] }
        process.stop!
        [process["pid"], process["queues"], process["busy"], running, stats.processed, stats.failed]
        """
    )
    worker.wait_for_output("Stopping.")
    ledger.write("go")
    worker.succeed()

    assert seen == [worker.pid, ["default"], 1, [jobs[-1].provider_job_id], 2, 1]
    assert not project.redis.scard("processes")
    wait_for_states(finished=2, failed=1)
