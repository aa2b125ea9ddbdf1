"""What an operator sees and does where jobs have no row."""
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import CommandError
from django.db import transaction

from django_activejob import operations, perform_all_later
from django_activejob.adapters.monitoring.run_counts import FLUSH_EVERY
from django_activejob.models import JobRecord
from tests.sample.jobs import Echo, Noop, Note
from tests.support import ledger
from tests.support.admin import LIST, OVERVIEW, SUMMARIES, WORKERS, act, superuser, text
from tests.support.metrics import scrape
from tests.support.project import jobs_command, wait_for_states, worker_pids
from tests.support.waiting import let_pass, wait_until
from tests.worker.test_cancelling import CANCELLED, Endless, end_of

pytestmark = pytest.mark.server


def test_jobs_in_a_broker_are_counted_and_the_first_are_shown(broker_project):
    first = Noop.perform_later("<b>", password="hunter2")
    perform_all_later(Echo(1), *(Noop(n) for n in range(30)))
    Noop.set(queue="other").perform_later("x" * 200_000)
    client = superuser()

    page = text(client.get(LIST, {"state": "queued"}))

    assert "Queued 33" in page and "leaves out 32 queued jobs" in page
    assert re.search(
        rf"Noop {first.job_id[:8]} default \d+ seconds? ago '<b>', password=\*+ Noop", page
    )
    assert (
        "too large to show other" in page and page.count("Echo") == 2
    )  # In the list and a filter.
    assert re.search(r"default 32 [\d.]+ m?s No worker", text(client.get(OVERVIEW)))
    assert "Left out, having no row: 32 queued jobs" in jobs_command("list")


def test_jobs_in_sidekiqs_schedule_are_too(project, redis_server):
    project.use("sidekiq", redis_server)
    job = Noop.set(wait=7300).perform_later()

    page = text(superuser().get(LIST, {"state": "scheduled"}))

    assert (
        "leaves out 1 job in Sidekiq's" in page and f"{job.job_id[:8]} default in 2 hours" in page
    )


@pytest.mark.parametrize("fault", ["stopped", "silent"])
def test_with_redis_down_pages_open_and_say_what_is_unknown(broker_project, fault):
    Noop.perform_later()
    client = superuser()

    with getattr(broker_project.redis_server, fault)():
        pages = {url: text(client.get(url)) for url in (LIST, *SUMMARIES)}
        metrics = scrape(client)
        with pytest.raises(CommandError, match="counts are incomplete"):
            jobs_command("status")

    assert all("It is unknown which jobs wait" in pages[url] for url in (LIST, OVERVIEW))
    assert "0+ Queued" in pages[OVERVIEW]
    assert "default unknown unknown" in pages[OVERVIEW] and "s3cret" not in str(pages)
    assert (
        metrics[
            "brokers_up",
        ]
        == 0
        and ("queue_depth", "default") not in metrics
    )


def test_counts_that_cannot_be_written_hold_up_no_job_and_are_not_lost(project, redis_server):
    project.use("sidekiq", redis_server).start_worker()
    worker_pids()

    with transaction.atomic(), ThreadPoolExecutor() as elsewhere:  # It has SQLite's write lock.
        for number in range(3):
            elsewhere.submit(Note.perform_later, number).result()
            wait_until(lambda: number in ledger.read(), timeout=5)
            let_pass(FLUSH_EVERY / 2 + 0.2)

    wait_until(lambda: sum(runs.total for runs in operations.runs_ever().values()) == 3)


@pytest.fixture(params=["sidekiq", "celery", "rqworker"])
def consumed(request, project, redis_server):
    """Each way in which a job with no row is run."""
    project.use(request.param.removesuffix("worker"), redis_server)
    if request.param == "rqworker":
        project.manage("rqworker", "default", "other")
    project.start_worker(*["--dispatch-only"] * (request.param == "rqworker"))
    return project


def test_a_job_with_no_row_is_counted_shown_on_its_worker_and_cancelled(consumed):
    perform_all_later(Noop(), Noop(), job := Endless("in_sleep"))
    client = superuser()

    wait_until(lambda: f"Endless {job.job_id[:8]}" in text(client.get(WORKERS)))
    assert "leaves out 1 running job" in text(client.get(LIST)) and not JobRecord.objects.exists()
    assert "1 job is being cancelled" in text(act(client, "cancel", job))

    assert end_of(job) == CANCELLED and ledger.read("mourned") == ["JobCancelled"]
    wait_until(lambda: "Runs Finished 2 Discarded 1" in text(client.get(OVERVIEW)))
    wait_until(lambda: not json.loads(jobs_command("status", "--json"))["running"])


@pytest.mark.parametrize("consumed", ["celery", "rqworker"], indirect=True)
def test_another_consumer_keeps_the_jobs_of_a_paused_queue_as_rows(consumed):
    jobs_command("pause", "default")
    perform_all_later(Note("a"), Echo(1), Note("b"), Note("beside").set(queue="other"))

    wait_until(lambda: JobRecord.objects.filter(state="queued", worker=None).count() == 3)
    let_pass(1)
    assert ledger.read() == ["beside"] and "no worker serves" not in jobs_command("status")

    jobs_command("resume", "default")
    wait_for_states(finished=4)
    assert ledger.read() == ["beside", "a", "b"] and JobRecord.objects.count() == 1
