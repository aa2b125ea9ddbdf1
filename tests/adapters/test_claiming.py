"""A worker claims on from where it last saw each queue begin."""
from datetime import datetime, timedelta, timezone

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import given, settings
from hypothesis import strategies as st

from django_activejob import perform_all_later
from django_activejob.adapters.database import queue_heads
from django_activejob.adapters.database.queue import DatabaseQueue
from django_activejob.core.queues import QueuePattern
from django_activejob.models import JobRecord
from tests.sample.jobs import Noop

ALL = QueuePattern("*")
JOBS = st.lists(st.tuples(st.sampled_from(["m", "ma", "mb", "z"]), st.integers(-2, 2)), max_size=30)


@pytest.fixture
def queue(any_project, monkeypatch):
    """It trusts what it has seen for ever, as if the table were vast."""
    monkeypatch.setattr(queue_heads, "SLOW_SURVEY", 0)
    monkeypatch.setattr(queue_heads, "TRUSTED_PER_SECOND_OF_SURVEYING", 10**9)
    monkeypatch.setattr(queue_heads, "TRUSTED_FOR_AT_MOST", 3600)
    return DatabaseQueue(worker=1)


def drain(queue, pattern, limit):
    return [claim for batch in iter(lambda: queue.fetch(pattern, limit), []) for claim in batch]


def test_batches_of_any_size_keep_to_priority_and_to_each_queues_order(queue):
    pattern = QueuePattern("m*")

    @settings(max_examples=25)
    @given(JOBS, st.integers(1, 8))
    def check(plan, limit):
        JobRecord.objects.all().delete()
        perform_all_later(Noop().set(queue=name, priority=priority) for name, priority in plan)

        taken = [(c.priority, c.queue_name, c.pk) for c in drain(queue, pattern, limit)]

        served = JobRecord.objects.exclude(queue_name="z")
        assert [each[0] for each in taken] == sorted(each[0] for each in taken)
        assert sorted(taken, key=lambda each: each[:2]) == sorted(
            served.values_list("priority", "queue_name", "pk")
        )

    check()


def test_while_surveys_are_quick_each_claim_gets_the_most_urgent_job(any_project, monkeypatch):
    monkeypatch.setattr(queue_heads, "SLOW_SURVEY", 60)  # However busy this host is.
    perform_all_later(Noop().set(priority=5) for _ in range(3))
    queue = DatabaseQueue(worker=1)
    queue.fetch(ALL, 1)
    urgent = Noop.perform_later()

    assert [claim.job() for claim in queue.fetch(ALL, 1)] == [urgent]


def test_what_comes_in_behind_a_worker_is_found_before_it_gives_up(queue):
    perform_all_later(map(Noop, range(4)))
    queue.fetch(ALL, 2)
    perform_all_later(Noop().set(priority=-1), Noop().set(queue="new"))

    assert len(drain(queue, ALL, 2)) == 4


def test_jobs_that_a_worker_gives_back_keep_their_place(queue):
    perform_all_later(map(Noop, range(4)))
    first = queue.fetch(ALL, 2)

    queue.release(keep=())

    assert queue.fetch(ALL, 2) == first


def test_among_many_queues_a_claim_takes_a_few_statements_and_each_gets_its_turn(queue):
    perform_all_later(Noop().set(queue=f"q{n % 200}") for n in range(1000))
    taken = queue.fetch(ALL, 2)

    with CaptureQueriesContext(connection) as queries:
        taken += queue.fetch(ALL, 2)

    assert len(queries) <= 4
    assert [claim.queue_name for claim in taken] == ["q0", "q0", "q1", "q1"]


def test_without_use_tz_the_repeated_hour_is_claimed_in_order(any_project, queue):
    any_project.configure(USE_TZ=False)
    perform_all_later(map(Noop, range(4)))
    first_half_past_two = datetime(2022, 10, 30, 0, 30, tzinfo=timezone.utc)
    pks = sorted(JobRecord.objects.values_list("pk", flat=True), reverse=True)
    for step, pk in enumerate(pks):
        moment = first_half_past_two + step * timedelta(minutes=20)
        JobRecord.objects.filter(pk=pk).update(scheduled_at=moment)

    assert [claim.pk for claim in drain(queue, ALL, 1)] == pks
