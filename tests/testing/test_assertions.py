from datetime import timedelta
from decimal import Decimal
from unittest.mock import ANY

import pytest
from django.db import transaction
from django.utils import timezone
from hypothesis import given, settings

from django_activejob import ApplicationJob, InvalidOption, SerializationError
from tests.arguments import strategies
from tests.sample.jobs import Echo, Noop, Note, Rename
from tests.sample.models import Order, ProxyOrder


class Deletes(ApplicationJob):
    def perform(self, order, notes):
        order.delete()
        notes.clear()


def failure_of(assertion, *args, **kwargs):
    with pytest.raises(AssertionError) as raised:
        assertion(*args, **kwargs)
    return str(raised.value)


def test_a_class_with_an_adapter_of_its_own_is_recorded_too(jobs):
    class Inline(Note):
        queue_adapter = "inline"

    sent = Inline.perform_later("a")

    assert jobs.enqueued == [sent] == [jobs.assert_enqueued(Inline, args=["a"])]
    jobs.assert_not_enqueued(Note)


def test_what_is_left_out_matches_anything_and_count_is_exact(jobs):
    Noop.set(queue="mail").perform_later(1, a=Decimal(2))
    Noop.perform_later(2)

    jobs.assert_enqueued(Noop, count=2)
    jobs.assert_enqueued(Noop, args=(ANY,), kwargs={"a": 2}, queue=" mail ", count=1)
    jobs.assert_not_enqueued(Noop, args=[1], queue="default")
    assert "Expected 1 tests.sample.jobs.Noop to be enqueued, and found 2." in failure_of(
        jobs.assert_enqueued, Noop, count=1
    )
    assert "Expected no job to be enqueued" in failure_of(jobs.assert_not_enqueued)
    jobs.clear()
    jobs.assert_not_enqueued()


def test_a_queue_matches_with_or_without_the_prefix(jobs, settings):
    settings.ACTIVEJOB = {"QUEUE_NAME_PREFIX": "staging"}
    Noop.set(queue="mail").perform_later()

    jobs.assert_enqueued(Noop, queue="mail")
    jobs.assert_enqueued(Noop, queue="staging_mail")


def test_at_is_a_moment_or_a_wait_and_may_be_a_second_off(jobs):
    job = Noop.set(wait=600).perform_later()

    for at in (600, timedelta(minutes=10), job.scheduled_at + timedelta(seconds=0.9)):
        jobs.assert_enqueued(Noop, at=at)
    for at in (0, 602, timezone.now()):
        jobs.assert_not_enqueued(Noop, at=at)


def test_a_failure_shows_what_was_enqueued_and_how_the_nearest_differs(jobs, project):
    tea, rum = Order.objects.create(pk=1), Order.objects.create(pk=2)
    Note.perform_later("hi")
    Rename.set(queue="slow").perform_later(tea, "a")
    Rename.perform_later(tea, name="b")

    text = failure_of(jobs.assert_enqueued, Rename, args=[rum], kwargs={"name": "b"}, at=60)

    assert text.splitlines() == [
        "Expected a tests.sample.jobs.Rename with args=[<Order: Order object (2)>], "
        "kwargs={'name': 'b'}, at=0:01:00 to be enqueued, and found none.",
        "The nearest is tests.sample.jobs.Rename(<Order: Order object (1)>, name='b'):",
        "  at: expected 0:01:00, found no wait",
        "  args[0]: expected <Order: Order object (2)>, found <Order: Order object (1)>",
        "Enqueued: 3 jobs",
        "  tests.sample.jobs.Note('hi') on 'default'",
        "  tests.sample.jobs.Rename(<Order: Order object (1)>, 'a') on 'slow'",
        "  tests.sample.jobs.Rename(<Order: Order object (1)>, name='b') on 'default'",
    ]


def test_a_failure_says_when_the_job_is_only_on_the_other_list(jobs):
    Noop.perform_later()
    assert "Call perform_enqueued() or drain() first" in failure_of(jobs.assert_performed, Noop)

    jobs.drain()

    assert "performed already" in failure_of(jobs.assert_enqueued, Noop)


def test_a_long_list_is_cut_short(jobs):
    for number in range(25):
        Noop.perform_later(number)

    assert failure_of(jobs.assert_not_enqueued, Noop).endswith("(19) on 'default'\n  and 5 more")


def test_a_performed_job_matches_the_arguments_that_it_was_given(jobs, project):
    Deletes.perform_later(order := Order.objects.create(), ["a"])

    jobs.drain()

    jobs.assert_performed(Deletes, args=[order, ["a"]], count=1)
    assert "no longer loads: gid://" in failure_of(jobs.assert_performed, Deletes, args=[1, ["a"]])


def test_an_assertion_that_holds_loads_no_record(jobs, project, django_assert_num_queries):
    for _ in range(3):
        Rename.perform_later(order := Order.objects.create())

    with django_assert_num_queries(0):
        jobs.assert_enqueued(Rename, args=[order], count=1)
    jobs.assert_enqueued(Rename, args=[ProxyOrder.objects.get(pk=order.pk)], count=1)


def test_a_job_in_a_savepoint_that_rolled_back_is_not_enqueued(jobs, project):
    with transaction.atomic():
        Note.perform_later("kept")
        with pytest.raises(KeyError), transaction.atomic():
            Note.perform_later("dropped")
            raise KeyError
        savepoint = transaction.savepoint()
        Note.perform_later("dropped by hand")
        transaction.savepoint_rollback(savepoint)

        assert [job.args for job in jobs.enqueued] == [("kept",)]
    assert jobs.drain() == 1


def test_an_argument_that_cannot_travel_raises_at_the_call(jobs):
    with pytest.raises(SerializationError):
        Noop.perform_later(object())


@settings(max_examples=25)
@given(value=strategies.arguments())
def test_any_argument_matches_itself(jobs, value):
    jobs.clear()
    Echo.perform_later(value)

    jobs.assert_enqueued(Echo, args=[value], count=1)
    jobs.assert_not_enqueued(Echo, args=[[value, value]])


@pytest.mark.parametrize(
    "job_class, terms, words",
    [
        (Noop(), {}, "Give a job's class"),
        ("Noop", {}, "Give a job's class"),
        (Noop, {"args": "tea"}, r"Write args=\['tea'\]"),
        (Noop, {"kwargs": ["a"]}, "kwargs must be a dict"),
        (Noop, {"queue": ["a"]}, "queue must be a string"),
        (Note, {"kwargs": {"txet": "a"}}, "No .*Note could have those arguments"),
        (Note, {"args": [1, 2]}, "too many positional arguments"),
        (Noop, {"at": "noon"}, "at must be a number of seconds"),
    ],
)
def test_a_mistake_cannot_make_an_assertion_pass(jobs, job_class, terms, words):
    with pytest.raises(InvalidOption, match=words):
        jobs.assert_not_enqueued(job_class, **terms)
