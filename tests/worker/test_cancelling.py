"""Cancelling a running job."""
import asyncio
import os
import signal

import pytest
from asgiref.sync import sync_to_async
from django.core.management import CommandError
from django.db import connection

from django_activejob import (
    ApplicationJob,
    JobCancelled,
    after_discard,
    operations,
    perform_all_later,
    retry_on,
)
from django_activejob.models import Instruction, JobRecord
from django_activejob.worker.supervisor.child import TIMEOUT_GRACE
from tests.sample.jobs import Hold, Note
from tests.sample.models import Order
from tests.support import ledger
from tests.support.admin import LIST, page_url, superuser, text
from tests.support.project import jobs_command, record_of, wait_for_states
from tests.support.waiting import let_pass, wait_until
from tests.worker import test_timeouts

CANCELLED = ("discarded", "django_activejob.errors.JobCancelled")


@retry_on(BaseException, wait=0)
class Endless(ApplicationJob):
    def perform(self, how):
        ledger.write(os.getpid())
        if "mended" not in ledger.read():
            return getattr(test_timeouts, how)()
        return asyncio.sleep(0)

    @after_discard
    def mourn(self, error):
        ledger.write(type(error).__name__, page="mourned")


class Swallows(Endless):
    atomic = True

    def perform(self):
        try:
            Order.objects.create()
            super().perform("in_sleep")
        except JobCancelled:
            ledger.write(Order.objects.count(), page="cleaned up")


class MournsSlowly(Endless):
    @after_discard
    def mourn_at_length(self, error):
        let_pass(TIMEOUT_GRACE + 1.5)
        ledger.write("mourned at length")


class CleansUpSlowly(Endless):
    async def perform(self, how):
        try:
            await super().perform(how)
        finally:
            await sync_to_async(let_pass)(0.8)
            ledger.write(how, page="cleaned up")


@retry_on(RuntimeError, wait=0)
class FailsAtOnceWhenCancelled(ApplicationJob):
    def perform(self):
        ledger.write("ran")
        operations.cancel(self.job_id, "a test")
        raise RuntimeError


def cancel(*jobs):
    """Once they are seen to run."""
    job_ids = [job.job_id for job in jobs]
    wait_until(lambda: len(operations.cancellable(job_ids)) == len(jobs))
    return jobs_command("cancel", *job_ids)


def end_of(job):
    wait_until(JobRecord.objects.filter(job_id=job.job_id, state="discarded").exists)
    return record_of(job).state, record_of(job).error_class


def test_a_blocking_call_ends_discarded_past_all_rules_with_no_process_replaced(postgresql_project):
    jobs = [Endless("in_a_socket_read"), Endless("catching_exception"), Swallows()]
    jobs += map(CleansUpSlowly, awaits := ["in_an_await", "in_an_awaited_sleep"])
    perform_all_later(jobs)
    worker = postgresql_project.start_worker("--processes=5")
    wait_until(lambda: len(ledger.read()) == 5)

    assert cancel(*jobs) == "Cancelling 5 jobs.\n"

    assert set(map(end_of, jobs)) == {CANCELLED}
    assert ledger.read("mourned") == ["JobCancelled"] * 5 and "Replacing" not in worker.output
    assert (set(ledger.read("cleaned up")), Order.objects.count()) == ({1, *awaits}, 0)

    ledger.write("mended")
    jobs_command("retry", "--all", "--state=discarded", "--no-input")
    wait_for_states(finished=5)
    assert not Instruction.objects.exists()


def test_queries_on_any_thread_are_cut_short_and_the_job_beside_them_goes_on(server_project):
    perform_all_later(*(jobs := [Endless("in_a_query"), Endless("in_a_query")]), Hold())
    worker = server_project.start_worker("--threads=3")
    server, statement = server_project.server, test_timeouts.SLOW_QUERIES[connection.vendor]
    wait_until(lambda: server.query(server.list_statements).count(statement) == 2)

    cancel(*jobs)

    assert set(map(end_of, jobs)) == {CANCELLED}
    wait_until(lambda: statement not in server.query(server.list_statements))
    ledger.write("go")
    wait_for_states(discarded=2, finished=1)
    assert Order.objects.count() == 0 and "Replacing" not in worker.output


def test_a_job_that_will_not_stop_shows_as_cancelling_until_it_is_killed(postgresql_project):
    job, client = Endless.perform_later("in_c_with_the_gil"), superuser()
    postgresql_project.start_worker()
    wait_until(ledger.read)

    cancel(job)
    Note.perform_later()

    assert "Cancelling" in text(client.get(page_url(job), follow=True))
    assert "cancelling" in wait_until(lambda: jobs_command("status").partition("RUNNING")[2])
    assert end_of(job) == CANCELLED and "Cancelling" not in text(client.get(LIST))
    wait_for_states(discarded=1, finished=1)
    assert (len(ledger.read()), ledger.read("mourned")) == (2, ["JobCancelled"])


def test_a_job_whose_worker_dies_meanwhile_does_not_run_again(postgresql_project):
    postgresql_project.lose_workers_after(2)
    job, worker = Endless.perform_later("in_sleep"), postgresql_project.start_worker()
    wait_until(ledger.read)
    worker.signal_group(signal.SIGKILL)

    cancel(job)
    postgresql_project.start_worker()

    assert end_of(job) == CANCELLED and len(ledger.read()) == 1


def test_slow_handlers_are_not_cut_short_and_a_pause_does_not_hold_them_up(postgresql_project):
    perform_all_later(jobs := [MournsSlowly("in_sleep"), Endless("in_c_with_the_gil")])
    worker = postgresql_project.start_worker("--processes=2")
    wait_until(lambda: len(ledger.read()) == 2)

    jobs_command("pause", "default")
    cancel(*jobs)

    assert set(map(end_of, jobs)) == {CANCELLED} and worker.output.count("Replacing") == 1
    assert ledger.read()[2:] == ["mourned at length"] and len(ledger.read("mourned")) == 2


def test_a_run_that_fails_before_it_can_be_stopped_is_not_retried(server_project):
    job = FailsAtOnceWhenCancelled.perform_later()

    server_project.drain()

    assert (end_of(job)[0], ledger.read()) == ("discarded", ["ran"])


def test_only_a_running_job_can_be_cancelled(project):
    waiting = Note.perform_later()

    with pytest.raises(CommandError, match="is queued, so nothing was changed.*Discard one"):
        jobs_command("cancel", waiting.job_id.upper())

    assert not Instruction.objects.exists()
