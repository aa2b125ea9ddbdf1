"""Outcomes are stored many to a statement, each in its own row."""
import logging

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from django_activejob import ApplicationJob, Abort, perform_all_later, retry_on
from django_activejob.adapters.backend import Backend
from django_activejob.adapters.connections import ThreadConnections
from django_activejob.adapters.delivery import Runner
from django_activejob.models import Attempt, JobRecord
from tests.sample.jobs import Noop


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
    queue, runner = Backend(["default"]).queue_of(1), Runner(ThreadConnections())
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
