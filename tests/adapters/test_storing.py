"""Outcomes are stored many to a statement, each in its own row."""
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from django_activejob import Abort, ApplicationJob, perform_all_later, retry_on
from django_activejob.adapters.connections.between_jobs import ThreadConnections
from django_activejob.adapters.database import inserting
from django_activejob.adapters.fetching.all_sources import Backend
from django_activejob.adapters.monitoring.run_counts import Tally
from django_activejob.adapters.running.delivery import Runner
from django_activejob.models import Attempt, JobRecord
from tests.sample.jobs import Noop
from tests.support.waiting import wait_until


@retry_on(KeyError, wait=3600)
class Ends(ApplicationJob):
    def perform(self, number):
        if error := [None, KeyError, ValueError, Abort][number % 4]:
            raise error(f"{number} at 100%, '😀'\0")
        return number


class EndsTracked(Ends):
    track_status = True


@pytest.fixture(autouse=True)
def no_mail_to_the_admins(caplog):
    caplog.set_level(logging.CRITICAL, logger="django.activejob")


def run_all(count):
    queue, runner = Backend(["default"]).queue_of(1), Runner.for_this_thread(
        ThreadConnections(), Tally(), bool
    )
    claims = queue.fetch(count)
    assert len(claims) == count
    return queue, [(source, source.run(claim, runner)) for source, claim in claims]


def assert_each_has_its_own_outcome(jobs):
    records = {each.job_id: each for each in JobRecord.objects.prefetch_related("attempts")}
    for job in jobs:
        [number], record = job.args, records[job.job_id]
        messages = [record.error_message, *(each.error_message for each in record.attempts.all())]
        assert record.state == ["finished", "retrying", "failed", "discarded"][number % 4]
        assert (record.executions, record.worker) == (1, None)
        if record.state == "finished":
            assert (record.result, messages) == (number, [""])
        else:
            assert [f"{number} at 100%" in message for message in messages] == [True, True]


def test_a_batch_of_all_outcomes_takes_few_statements_and_spares_a_row_that_moved_on(any_project):
    perform_all_later(jobs := list(map(EndsTracked, range(300))))
    queue, results = run_all(300)
    lost = JobRecord.objects.filter(job_id=jobs.pop(2).job_id)
    lost.update(worker=2)

    with CaptureQueriesContext(connection) as queries:
        queue.acknowledge(results)

    assert_each_has_its_own_outcome(jobs)
    assert list(lost.values_list("state", "attempts")) == [("running", None)]
    assert len(queries) < 15


def test_failures_from_a_broker_get_one_row_each_however_often_they_come(any_project, redis_server):
    any_project.use("sidekiq", redis_server)
    perform_all_later(jobs := [Ends(number) for number in range(200) if number % 4])
    twice = any_project.redis.lrange("queue:default", 0, 2)
    any_project.redis.lpush("queue:default", *twice)
    queue, results = run_all(153)

    with CaptureQueriesContext(connection) as queries:
        queue.acknowledge(results)
        queue.acknowledge(results[:5])  # As after a commit that was not heard of.

    assert_each_has_its_own_outcome(jobs)
    assert (JobRecord.objects.count(), Attempt.objects.count()) == (150, 150)
    assert len(queries) < 25


def test_with_debug_on_django_keeps_only_the_start_of_a_bulk_insert(project):
    with CaptureQueriesContext(connection) as queries:
        perform_all_later(map(Noop, range(500)))

    assert max(len(each["sql"]) for each in queries) == 1000


def test_a_failure_is_stored_while_its_sender_deletes_its_row(server_project):
    """The sender's statement comes when the worker has found that row, and is yet to change it."""
    server_project.enter_context(sender := ThreadPoolExecutor(1))
    job = Ends(2)
    inserting.insert_unsent(inserting.rows_for([job]), leased_until=None)
    deletions = []

    def delete_senders_row():
        with closing(connection):
            return JobRecord.objects.filter(job_id=job.job_id, worker=-1)._raw_delete("default")

    def let_the_sender_in(execute, statement, *details):
        result = execute(statement, *details)
        if statement.startswith("INSERT") and not deletions:
            deletions.append(sender.submit(delete_senders_row))
            wait_until(lambda: deletions[0].done() or is_deleting())
        return result

    def is_deleting():
        server = server_project.server
        return any(each.startswith("DELETE") for each in server.query(server.list_statements))

    with connection.execute_wrapper(let_the_sender_in):
        ApplicationJob.execute(job.serialize())

    assert deletions[0].exception() is None
    assert_each_has_its_own_outcome([job])
