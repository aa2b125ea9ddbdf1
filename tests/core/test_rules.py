"""Which rule applies, and what it does."""
import itertools

import pytest

from django_activejob import (
    ApplicationJob,
    EnqueueError,
    InvalidOption,
    discard_on,
    operations,
    rescue_from,
    retry_on,
)
from django_activejob.models import JobRecord
from tests.sample.jobs import Noop, Raise, RaiseTwice
from tests.support import ledger
from tests.support.project import make_due, record_of


def says(text):
    return lambda job, error: ledger.write([text, type(error).__name__])


class Throw(ApplicationJob):
    def perform(self, error):
        raise error


@discard_on(Exception)
class DiscardsAll(Raise):
    pass


@retry_on(RuntimeError, wait=0, attempts=3, queue="slow", priority=9, exhausted=says("exhausted"))
class Demoted(Raise):
    pass


class Rescued(Raise):
    @rescue_from(RuntimeError)
    def try_again_if_asked(self, error):
        if str(error) == "again" and "tried" not in self.metadata:
            self.retry_job(wait=60, metadata={"tried": self.executions})


class Polls(ApplicationJob):
    def perform(self):
        self.metadata["polls"] = self.metadata.get("polls", 0) + 1
        ledger.write(self.metadata["polls"])
        if self.executions < 3:
            self.retry_job()


@retry_on(RuntimeError, wait=lambda: {}["no wait"])
class WaitRaises(Raise):
    pass


@discard_on(RuntimeError, then=lambda job, error: {}["no then"])
class ThenRaises(Raise):
    pass


class RescueRaises(Raise):
    @rescue_from(RuntimeError)
    def handle(self, error):
        self.retry_job()
        raise KeyError("no rescue") from None


def test_with_no_rule_there_is_one_run_and_a_failed_job_that_can_be_retried(any_project):
    job = Raise.perform_later()
    any_project.drain()

    record = record_of(job)
    assert (record.state, record.executions, ledger.read()) == ("failed", 1, ["ran"])
    assert (record.error_class, record.error_message) == ("RuntimeError", "boom")
    assert "raise RuntimeError(message)" in record.attempts.get().traceback

    ledger.write("mended")
    operations.retry(JobRecord.objects.all(), by="a test")
    any_project.drain()

    record = record_of(job)
    assert (record.state, record.executions, record.error_class) == ("finished", 2, "")
    assert record.attempts.count() == 1


def test_discard_on_exception_means_that_nothing_is_retried(any_project):
    job = DiscardsAll.perform_later()

    any_project.drain()

    assert (record_of(job).state, ledger.read()) == ("discarded", ["ran"])


def test_attempts_count_the_first_run_and_exhaustion_leaves_a_failed_job(any_project):
    job = Demoted.perform_later()

    any_project.drain()

    record = record_of(job)
    assert ledger.read() == ["ran", "ran", "ran", ["exhausted", "RuntimeError"]]
    assert (record.state, record.queue_name, record.priority) == ("failed", "slow", 9)
    assert [attempt.number for attempt in record.attempts.all()] == [1, 2, 3]


def test_a_person_gives_fresh_attempts_only_to_a_job_that_had_ended(postgresql_project):
    job = RaiseTwice.perform_later()
    everything, states = JobRecord.objects.all(), []

    for discard_first in (False, False, True, False):
        postgresql_project.drain()
        states.append(record_of(job).state)
        if discard_first:
            operations.discard(everything, by="a test")
        operations.retry(everything, by="a test")

    assert states == ["retrying", "failed", "retrying", "retrying"]
    assert record_of(job).attempts.count() == 4


def test_a_rescued_job_is_finished_unless_it_asks_to_be_retried(project):
    done, again = Rescued.perform_later(), Rescued.perform_later("again")
    project.drain()
    assert (record_of(done).state, record_of(again).state) == ("finished", "retrying")

    make_due()
    project.drain()

    assert (record_of(again).state, record_of(again).executions) == ("finished", 2)


def test_retry_job_needs_no_error_and_carries_the_metadata_on(project):
    job = Polls.perform_later()

    project.drain()

    assert ledger.read() == [1, 2, 3]
    assert (record_of(job).state, record_of(job).attempts.count()) == ("finished", 0)


def test_retry_job_outside_a_run_is_refused():
    with pytest.raises(EnqueueError, match="not running"):
        Noop().retry_job()


def test_a_handler_that_raises_leaves_a_failed_job_that_shows_both_errors(project):
    jobs = {
        "no wait": WaitRaises.perform_later(),
        "no then": ThenRaises.perform_later(),
        "no rescue": RescueRaises.perform_later(),
    }

    project.drain()

    for second, job in jobs.items():
        record = record_of(job)
        assert (record.state, record.error_class) == ("failed", "RuntimeError")
        for text in (record.error_message, record.attempts.get().traceback):
            assert "boom" in text and f"KeyError: '{second}'" in text


@pytest.mark.parametrize("order", itertools.permutations([Exception, LookupError, OSError]))
def test_the_most_specific_rule_wins_whatever_the_order(order):
    cls = type("Ordered", (Throw,), {})
    for error in order:
        discard_on(error, then=says(error.__name__))(cls)

    cls.perform_now(KeyError())

    assert ledger.read() == [["LookupError", "KeyError"]]


def test_the_nearest_class_wins_over_a_more_specific_parent_and_leaves_it_alone():
    @discard_on(KeyError, then=says("parent"))
    class Parent(Throw):
        pass

    @discard_on(Exception, then=says("child"))
    class Child(Parent):
        pass

    Child.perform_now(KeyError())
    Parent.perform_now(KeyError())

    assert [name for name, _ in ledger.read()] == ["child", "parent"]


def test_with_no_match_the_cause_is_tried_and_not_the_context():
    @discard_on((KeyError, OSError), then=says("matched"))
    class Caused(Throw):
        pass

    caused, during, circular = ValueError(), ValueError(), ValueError()
    caused.__cause__ = during.__context__ = KeyError()
    circular.__cause__ = circular

    Caused.perform_now(caused)
    for error in (during, circular):
        with pytest.raises(ValueError):
            Caused.perform_now(error)

    assert ledger.read() == [["matched", "KeyError"]]


def test_each_rule_counts_its_own_failures(inline):
    @retry_on(KeyError, IndexError, attempts=3)
    @retry_on(OSError, attempts=3)
    class Alternates(ApplicationJob):
        def perform(self):
            ledger.write(self.executions)
            raise [KeyError, OSError, IndexError, OSError, KeyError][self.executions - 1]

    with pytest.raises(KeyError):
        Alternates.perform_later()

    assert ledger.read() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    "define, message",
    [
        (lambda: retry_on(), "takes exception classes.*none"),
        (lambda: retry_on(Noop), "takes exception classes"),
        (lambda: discard_on("KeyError"), "takes exception classes.*'KeyError'"),
        (lambda: retry_on(OSError, attempts=0), "attempts must be 1 or more, or None"),
        (lambda: retry_on(OSError, jitter=15), "write 0.15"),
        (lambda: retry_on(OSError, queue=""), "queue must not be empty"),
        (lambda: retry_on(OSError, exhausted=lambda error: None), r"takes \(job, error\)"),
        (lambda: retry_on(OSError)(Noop.perform), "go on the job's class"),
        (lambda: rescue_from(OSError)(lambda self: None), r"takes \(self, error\)"),
        (lambda: discard_on(RuntimeError)(RaiseTwice), "two rules for RuntimeError"),
    ],
)
def test_a_bad_rule_is_refused_when_it_is_defined(define, message):
    with pytest.raises(InvalidOption, match=message):
        define()
