from contextlib import suppress

import pytest
from django.db import IntegrityError, transaction
from django.utils import translation
from freezegun import freeze_time

from django_activejob import (
    ApplicationJob,
    Batch,
    RecordNotFound,
    debounce,
    discard_on,
    perform_all_later,
    retry_on,
    unique,
)
from tests.sample.jobs import Fails, Noop, Note, Raise, RaiseTwice, Rename
from tests.sample.models import Order
from tests.support import ledger


class Parent(ApplicationJob):
    def perform(self, generations):
        if generations:
            self.set(wait=3600).perform_later(generations - 1)


@retry_on(RuntimeError, attempts=None)
class Stubborn(Raise):
    pass


class Polls(ApplicationJob):
    def perform(self):
        self.retry_job(wait=60)


@retry_on(RuntimeError, attempts=None)
class Resumes(ApplicationJob):
    def perform(self):
        self.step("first", ledger.write, "first")
        self.step("second", Raise.perform_now)


class InRuby(ApplicationJob):
    job_name = "RunsInRuby"


@pytest.fixture
def in_a_test_case(project):
    """Django's ``TestCase`` and pytest's ``db`` wrap a test in this way."""
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def test_perform_enqueued_runs_only_what_waits_now(jobs):
    Parent.perform_later(2)

    assert jobs.perform_enqueued() == 1
    jobs.assert_performed(Parent, args=[2], count=1)
    jobs.assert_enqueued(Parent, args=[1], at=3600, count=1)


def test_perform_enqueued_chooses_by_class_and_queue(jobs):
    for queue in ("a", "b"):
        Noop.set(queue=queue).perform_later()
        Note.set(queue=queue).perform_later(queue)

    assert jobs.perform_enqueued(only=[]) == 0
    assert jobs.perform_enqueued(only=Note, queue="b") == 1
    assert jobs.perform_enqueued(exclude=[Note]) == 2
    assert ledger.read() == ["b"] and [job.args for job in jobs.enqueued] == [("a",)]


def test_jobs_run_in_a_workers_order(jobs):
    Note.set(wait=60).perform_later("later")
    Note.perform_later("plain")
    Note.set(priority=-1).perform_later("urgent")

    jobs.drain()

    assert ledger.read() == ["urgent", "plain", "later"]


def test_drain_follows_children_and_retries_without_waiting(jobs):
    Parent.perform_later(3)
    Stubborn.perform_later()
    Note.set(wait=86_400).perform_later("mended")

    assert jobs.drain() == 7
    assert [job.executions for job in jobs.performed if type(job) is Stubborn] == [1, 2]
    assert jobs.enqueued == []


def test_a_retry_is_enqueued_with_its_wait_and_the_last_error_reaches_the_test(jobs):
    with freeze_time("2022-06-06"):
        job = RaiseTwice.perform_later("no luck")

    jobs.perform_enqueued()
    assert jobs.assert_enqueued(RaiseTwice, at=3600) == job

    with pytest.raises(RuntimeError, match="no luck"):
        jobs.drain()
    jobs.assert_performed(RaiseTwice, count=2)


def test_an_unhandled_error_reaches_the_test_and_leaves_the_rest_enqueued(jobs):
    with Batch(on_failure=Note("failed"), on_success=Note("succeeded")):
        Fails.perform_later(7)
        Note.perform_later("member")

    with pytest.raises(ValueError, match="7"):
        jobs.drain()

    jobs.assert_performed(Fails)
    assert jobs.drain() == 2 and ledger.read() == ["member", "failed"]


def test_records_are_loaded_when_the_job_runs(jobs, project):
    Rename.perform_later(order := Order.objects.create())
    assert jobs.enqueued[0].args == (order,)
    order.delete()

    with pytest.raises(RecordNotFound):
        jobs.drain()


@pytest.mark.parametrize(
    "job, words",
    [
        (Stubborn, r"Stubborn, which has run 100 times .* raised RuntimeError\('boom'\)"),
        (Polls, r"Polls, which has run 100 times .* called retry_job\(\)"),
    ],
)
def test_drain_stops_a_job_that_retries_for_ever(jobs, job, words):
    job.perform_later()

    with pytest.raises(AssertionError, match=words):
        jobs.drain()


def test_drain_lets_a_rule_use_all_of_its_attempts(jobs):
    @retry_on(RuntimeError, attempts=120)
    class Patient(Raise):
        pass

    Patient.perform_later()

    with pytest.raises(RuntimeError):
        jobs.drain()
    assert len(jobs.performed) == 120


def test_drain_stops_jobs_that_enqueue_for_ever(jobs):
    Parent.perform_later(-1)

    with pytest.raises(AssertionError, match="1,000 rounds, with .*Parent still to run"):
        jobs.drain()


def test_drain_stops_jobs_that_multiply(jobs, monkeypatch):
    class Splits(ApplicationJob):
        def perform(self):
            perform_all_later(Splits(), Splits())

    monkeypatch.setattr("django_activejob.testing.running.MOST_RUNS", 100)
    Splits.perform_later()

    with pytest.raises(AssertionError, match="127 runs in 7 rounds"):
        jobs.drain()


def test_another_programs_job_stays_enqueued(jobs):
    InRuby.perform_later(1)

    assert jobs.drain() == 0
    jobs.assert_enqueued(InRuby, args=[1])


def test_a_retry_resumes_after_its_finished_steps(jobs):
    Resumes.perform_later()
    Note.perform_later("mended")

    jobs.drain()

    assert ledger.read() == ["first", "ran", "mended", "ran"]


def test_the_jobs_language_is_active_only_while_it_runs(jobs):
    class Greets(ApplicationJob):
        async def perform(self):
            ledger.write(translation.get_language())

    with translation.override("de"):
        Greets.perform_later()
    with translation.override("fr"):
        jobs.drain()

        assert (ledger.read(), translation.get_language()) == (["de"], "fr")


@pytest.mark.parametrize("until, is_kept", [("started", True), ("finished", False)])
def test_a_twin_of_a_job_that_awaits_its_retry(jobs, until, is_kept):
    @unique(until=until)
    class Single(Stubborn):
        pass

    Single.perform_later()
    jobs.perform_enqueued()

    assert bool(Single.perform_later()) is is_kept
    ledger.write("mended")
    jobs.drain()
    assert Single.perform_later()


def test_a_debounced_job_that_an_earlier_one_replaces_does_not_run(jobs):
    @debounce(5, key=lambda text: "")
    class Last(Note):
        pass

    class Replaces(ApplicationJob):
        def perform(self):
            Last.perform_later("second")

    Last.perform_later("first")
    Replaces.perform_later()
    jobs.drain()

    assert ledger.read() == ["second"]


def test_a_jobs_commit_hooks_run_and_the_tests_own_do_not(jobs, in_a_test_case):
    class Commits(ApplicationJob):
        def perform(self):
            with transaction.atomic():
                transaction.on_commit(lambda: Note.perform_later("the job's"))

    transaction.on_commit(lambda: ledger.write("the test's"))
    Commits.perform_later()

    assert jobs.drain() == 2 and ledger.read() == ["the job's"]


def test_a_failed_query_does_not_break_the_tests_transaction(jobs, in_a_test_case):
    @discard_on(IntegrityError, KeyError)
    class Creates(ApplicationJob):
        def perform(self, pk):
            Order.objects.create(pk=pk)
            raise KeyError

    for pk in (1, 1, 2):
        Creates.perform_later(pk)

    assert jobs.drain() == 3 and Order.objects.count() == 2


def test_a_job_that_hides_a_failed_query_cannot_lose_its_work_quietly(jobs, in_a_test_case):
    class Hides(ApplicationJob):
        def perform(self):
            with suppress(IntegrityError):
                Order.objects.create(pk=Order.objects.create().pk)

    Hides.perform_later()

    with pytest.raises(AssertionError, match=r"Put that query in transaction.atomic\(\)"):
        jobs.drain()
