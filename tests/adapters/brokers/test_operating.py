"""The admin, the command line, several adapters at once, and what must never be shown."""
import json
import signal
from datetime import timedelta

import pytest
from django.core import mail
from django.core.management import CommandError
from django.db import transaction
from django.test import Client
from django.utils import timezone

from django_activejob import Batch, operations, perform_all_later, retry_on
from django_activejob.models import JobRecord
from tests import settings
from tests.sample.jobs import Echo, Hold, Note, Raise
from tests.support import ledger
from tests.support.admin import act, listed, superuser
from tests.support.project import executed, jobs_command, make_due, record_of, wait_for_states
from tests.support.servers import SQLite
from tests.support.waiting import wait_until
from tests.worker.test_deploys import release

pytestmark = pytest.mark.server

ON_EACH = """
from tests.sample.jobs import Note

for name in ("database", "rq", "sidekiq", "celery"):
    globals()[name] = type(name, (Note,), {"queue_adapter": name, "__module__": __name__})
"""


@retry_on(RuntimeError, wait=3600, attempts=3)
class RaiseThrice(Raise):
    pass


def test_the_admin_shows_retries_and_then_the_failure_and_can_retry_and_discard(broker_project):
    job, dropped, client = RaiseThrice.perform_later(), Raise.perform_later(), superuser()
    broker_project.start_worker()

    for runs in (1, 2):
        wait_until(lambda: JobRecord.objects.filter(job_id=job.job_id, executions=runs).exists())
        assert listed(client, state="retrying") == [job.job_id]
        make_due()
    wait_for_states(failed=2)
    assert ledger.read() == ["ran"] * 4 and job.job_id in listed(client, state="failed")

    ledger.write("mended")
    act(client, "discard", dropped)
    act(client, "retry", job)
    wait_for_states(finished=1, discarded=1)
    assert ledger.read().count("ran") == 5


def test_a_job_that_is_discarded_while_a_broker_has_it_does_not_run(broker_project):
    job = Echo.perform_later(1)

    act(superuser(), "discard", job)
    broker_project.drain()

    assert (record_of(job).state, record_of(job).executions) == ("discarded", 0)


def test_one_worker_serves_classes_with_different_adapters(project, redis_server, tmp_path):
    project.use("celery", redis_server).configure(QUEUE_ADAPTER="database")
    path, installed = release(tmp_path, jobs=ON_EACH)
    script = """
from shop import jobs
for name in ("database", "rq", "sidekiq", "celery"):
    getattr(jobs, name).perform_later(name)
    getattr(jobs, name).set(wait=0.001).perform_later(f"{name} later")
"""
    project.manage("shell", path, "-c", script, settings=installed).succeed()
    assert [project.redis.llen(key) for key in ("rq:queue:default", "queue:default", "celery")] == [
        1
    ] * 3

    project.drain(path, settings=installed)

    names = ["celery", "database", "rq", "sidekiq"]
    assert sorted(ledger.read()) == [each for name in names for each in (name, f"{name} later")]


def test_two_brokers_in_one_redis_each_take_back_only_their_own(project, redis_server, tmp_path):
    project.use("rq", redis_server)
    jobs = "from tests.sample.jobs import Hold\nclass Other(Hold): queue_adapter = 'sidekiq'"
    path, installed = release(tmp_path, jobs=jobs)
    Hold.perform_later("rq")
    project.manage("jobs", "enqueue", "Other", "sidekiq", path, settings=installed).succeed()
    worker = project.start_worker(path, "--threads=2", "--shutdown-timeout=0", settings=installed)
    ledger.wait_for("rq started", "sidekiq started")

    worker.signal(signal.SIGTERM)
    worker.succeed()

    assert [project.redis.llen(key) for key in ("rq:queue:default", "queue:default")] == [1, 1]


def test_projects_that_share_a_redis_leave_each_others_workers_alone(redis_project):
    def as_project(prefix, **more):
        queues = {f"{prefix}_{name}": {"URL": url} for name in ("default", "other")}
        queues["live_default"] = {"URL": url}  # To enqueue to it.
        return {"ACTIVEJOB": {"QUEUE_NAME_PREFIX": prefix}, "RQ_QUEUES": queues, **more}

    url = redis_project.redis_server.url
    live = as_project("live")
    staging = as_project("staging", DATABASES=redis_project.enter_context(SQLite()).databases())
    redis_project.manage("jobs", "enqueue", "Hold", settings=live).succeed()
    redis_project.start_worker(settings=live)
    redis_project.manage("migrate", "activejob", settings=staging).succeed()
    ledger.wait_for("held started")

    output = redis_project.drain("--queues=default", settings=staging)

    assert "Put back" not in output and ledger.read() == ["held started"]


def test_a_job_that_is_being_sent_cannot_be_discarded(redis_project):
    with transaction.atomic():
        transaction.on_commit(lambda: ledger.write(operations.discard(JobRecord.objects, "a test")))
        Note.perform_later()

    redis_project.drain()

    assert ledger.read() == [0, "ran"]


def test_what_waited_in_the_database_runs_after_a_switch_to_a_broker_and_back(broker_project):
    def enqueue(name):
        perform_all_later(Note(f"{name} due"), Echo(name).set(wait=3600))

    adapter = broker_project.settings["QUEUE_ADAPTER"]
    broker_project.configure(QUEUE_ADAPTER="database")
    enqueue("old")
    broker_project.configure(QUEUE_ADAPTER=adapter)
    make_due()
    broker_project.drain()
    with broker_project.redis_server.stopped():
        enqueue("new")
    make_due()
    broker_project.drain(settings={"QUEUE_ADAPTER": "database"})

    assert ledger.read() == ["old due", "new due"]
    assert {each.result for each in JobRecord.objects.filter(state="finished")} >= {"old", "new"}


def test_status_and_health_see_the_jobs_that_wait_in_redis(redis_project):
    perform_all_later(Note(), Echo(1), Note().set(queue="other"))
    worker = redis_project.start_worker("--dispatch-only")
    wait_until(lambda: "(dispatch only)" in jobs_command("status"))

    queues = json.loads(jobs_command("status", "--json"))["queues"]

    assert [(each["name"], each["queued"]) for each in queues] == [("default", 2), ("other", 1)]
    with pytest.raises(CommandError, match="The oldest due job has waited"):
        jobs_command("health", "--max-age=0", "--queue=other")
    worker.signal(signal.SIGTERM)
    worker.succeed()
    assert ledger.read() == []


@pytest.mark.parametrize(
    "extra, package", [("rq", "django_rq"), ("sidekiq", "redis"), ("celery",) * 2]
)
def test_a_missing_extra_gives_the_install_command(project, tmp_path, extra, package):
    (tmp_path / "lacking.py").write_text(
        f"import sys\nfrom tests.settings import *\nsys.modules[{package!r}] = None\n"
        f"QUEUE_ADAPTER = {extra!r}\n"
    )
    options = f"--pythonpath={tmp_path}", "--settings=lacking"
    enqueue = "from tests.sample.jobs import Note; Note.perform_later()"

    for command in (["runjobs"], ["shell", "-c", enqueue]):
        process = project.manage(*command, *options)
        assert process.wait() == 1
        assert f'Run: pip install "django-activejob[{extra}]"' in process.output
        assert "ImportError:" not in process.output and "NotFoundError:" not in process.output


def test_a_wrong_password_is_one_long_outage_and_shows_nowhere(broker_project, log):
    url = broker_project.redis_server.url.replace("s3cret", "wr0ng-s3cret")
    broker_project.set_options(REDIS_URL=url)
    broker_project.configure(
        RQ_QUEUES=dict.fromkeys(["default", "other"], {"URL": url}), CELERY_BROKER_URL=url
    )

    job = Note.perform_later()
    worker = broker_project.start_worker()
    wait_until(lambda: "cannot be used" in record_of(job).error_message)

    page = superuser().get(f"/admin/activejob/jobrecord/{job.job_id}/change/").content.decode()
    assert "invalid username-password pair" in page
    status = broker_project.manage("jobs", "status")
    assert status.wait() == 1 and "cannot be used" in status.output
    assert "s3cret" not in page + worker.output + log.text + status.output
    assert "can be used again" not in worker.output and "bookkeeping" not in worker.output


@pytest.mark.parametrize("url", ["redis://:s3/cret@host/0", "redis://:s3cret@host:port", "s3cret"])
@pytest.mark.parametrize("name", ["rq", "sidekiq"])
def test_a_bad_url_is_named_without_its_password(project, name, url):
    chosen = {"ACTIVEJOB": {"REDIS_URL": url}, "RQ_QUEUES": {"default": {"URL": url}}}
    check = project.manage("check", "--traceback", settings={"QUEUE_ADAPTER": name, **chosen})

    assert check.wait() == 1
    assert "activejob.E010" in check.output and "s3" not in check.output


def test_djangos_error_reports_do_not_list_a_brokers_password(project):
    url = "redis://:s3cret@redis.invalid/0"
    project.set_options(REDIS_URL=url)
    project.configure(
        ADMINS=[("Admin", "admin@example.com")],
        RQ_QUEUES={"default": {"URL": url}},
        CELERY_BROKER_URL=url,
        MIDDLEWARE=[*settings.MIDDLEWARE, f"{__name__}.breaks"],
    )

    executed(Raise())
    Client(raise_request_exception=False).get("/admin/")

    reports = [each.body for each in mail.outbox]
    assert len(reports) == 2 and all("@redis.invalid/0" in each for each in reports)
    assert "s3cret" not in "".join(reports)


def breaks(get_response):
    return lambda request: 1 / 0


@pytest.mark.parametrize("is_lost", [True, False])
def test_a_batch_that_is_sent_again_runs_once_and_has_not_failed(redis_project, is_lost):
    with Batch(on_success=Note("succeeded"), on_failure=Note("failed")):
        Note.perform_later("member")
    wait_until(JobRecord.objects.filter(worker=JobRecord.ELSEWHERE).exists)
    if is_lost:
        redis_project.redis.flushdb()
        JobRecord.objects.update(scheduled_at=timezone.now() - timedelta(minutes=1))
        redis_project.start_worker()
        wait_until(lambda: "python manage.py jobs resend --all" in jobs_command("status"))

    assert jobs_command("resend", "--all", "--no-input").startswith("Resent 1 job.")
    redis_project.drain()

    ledger.wait_for("succeeded")
    assert ledger.read() == ["member", "succeeded"] and "resend" not in jobs_command("status")
