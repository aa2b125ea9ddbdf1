import pytest

from django_activejob import (
    Abort,
    ApplicationJob,
    InvalidOption,
    after_discard,
    after_enqueue,
    after_perform,
    around_enqueue,
    around_perform,
    before_enqueue,
    before_perform,
    discard_on,
    perform_all_later,
    retry_on,
)
from tests.sample.jobs import Note, Raise
from tests.support import ledger
from tests.support.project import record_of


def note(text):
    def callback(self):
        ledger.write(text)
        if self.metadata.get("abort") == text:
            raise Abort

    return callback


def wrap(name):
    def callback(self):
        ledger.write(f"{name}(")
        if self.metadata.get("skip") != name:
            yield
        ledger.write(f"){name}")

    return callback


class Parent(Note):
    b1 = before_perform(note("b1"))
    a1 = after_perform(note("a1"))
    r1 = around_perform(wrap("r1"))
    b2 = before_perform(note("b2"))
    a2 = after_perform(note("a2"))

    @after_discard
    def discarded(self, error):
        ledger.write(type(error).__name__)


class Child(Parent):
    r2 = around_perform(wrap("r2"))
    b3 = before_perform(note("b3"))
    a3 = after_perform(note("a3"))


class Announced(Note):
    before = before_enqueue(note("before"))
    after = after_enqueue(note("after"))


class Enclosed(Announced):
    around = around_enqueue(wrap("r"))


def trace():
    return " ".join(ledger.read())


@pytest.mark.parametrize(
    "job_class, metadata, expected",
    [
        (Parent, {}, "b1 r1( b2 ran a2 )r1 a1"),
        (Child, {}, "b1 r1( b2 r2( b3 ran a3 )r2 a2 )r1 a1"),
        (Child, {"abort": "b3"}, "b1 r1( b2 r2( b3 )r2 )r1 Abort"),
        (Parent, {"abort": "a2"}, "b1 r1( b2 ran a2 )r1"),
        (Parent, {"skip": "r1"}, "b1 r1( )r1 a1"),
    ],
)
def test_perform_callbacks_nest_in_the_order_declared(job_class, metadata, expected):
    job_class.set(metadata=metadata).perform_now()

    assert trace() == expected


def test_abort_discards_a_job_before_perform_and_not_after(project):
    early = Parent.set(metadata={"abort": "b1"}).perform_later()
    late = Parent.set(metadata={"abort": "a1"}).perform_later()

    project.drain()

    assert (record_of(early).state, record_of(late).state) == ("discarded", "finished")


@pytest.mark.parametrize("enqueue", [ApplicationJob.enqueue, perform_all_later])
@pytest.mark.parametrize(
    "job_class, metadata, expected, is_enqueued",
    [
        (Announced, {}, "before after", True),
        (Announced, {"abort": "before"}, "before", False),
        (Announced, {"abort": "after"}, "before after", True),
        (Enclosed, {}, "before r( )r after", True),
        (Enclosed, {"skip": "r"}, "before r( )r", False),
    ],
)
def test_enqueue_callbacks_run_and_halt_singly_and_in_bulk(
    adapter, enqueue, job_class, metadata, expected, is_enqueued
):
    answer = enqueue(job_class().set(metadata=metadata))

    assert trace() == expected
    assert bool(answer) == bool(adapter.enqueued) == is_enqueued


def test_perform_later_returns_none_when_it_is_halted(adapter):
    assert Announced.set(metadata={"abort": "before"}).perform_later() is None


def test_what_before_enqueue_changes_travels(adapter):
    class Stamped(Note):
        @before_enqueue
        def stamp(self):
            self.metadata["trace"] = "abc"
            self.queue_name += "_traced"
            self.kwargs["text"] = "changed"

    Stamped.perform_later()

    [job] = adapter.enqueued
    assert (job.metadata, job.queue_name) == ({"trace": "abc"}, "default_traced")
    assert job.kwargs == {"text": "changed"}


def test_an_around_callback_sees_the_result_and_the_error():
    class Watched(ApplicationJob):
        after = after_perform(note("after"))

        @around_perform
        def watch(self):
            try:
                ledger.write((yield))
            except ZeroDivisionError:
                ledger.write("error")
                raise

        def perform(self, divisor):
            return 6 // divisor

    Watched.perform_now(2)
    with pytest.raises(ZeroDivisionError):
        Watched.perform_now(0)

    assert ledger.read() == [3, "after", "error"]


def test_callbacks_come_from_mixins_and_can_be_overridden_or_removed():
    class Mixin:
        mixed = before_perform(note("mixed"))

    class Changed(Mixin, Parent):
        b1 = before_perform(note("B1"))
        b2 = note("B2")
        r1 = a1 = None

    Changed.perform_now()

    assert trace() == "B1 B2 mixed ran a2"


def test_async_callbacks_are_awaited():
    class Awaited(Note):
        @before_perform
        async def first(self):
            ledger.write("first")

    Awaited.perform_now()

    assert trace() == "first ran"


def test_after_discard_runs_once_on_a_final_failure_and_enqueue_callbacks_once(inline):
    @retry_on(RuntimeError, attempts=3)
    class Stubborn(Raise):
        before = before_enqueue(note("enqueued"))
        discarded = Parent.discarded

    with pytest.raises(RuntimeError):
        Stubborn.perform_later()

    assert trace() == "enqueued ran ran ran RuntimeError"


def test_every_after_discard_runs_and_one_that_raises_fails_the_job(inline):
    @discard_on(RuntimeError)
    class Untidy(Raise):
        first = after_discard(lambda self, error: 1 / 0)
        second = Parent.discarded

    with pytest.raises(ZeroDivisionError):
        Untidy.perform_later()

    assert trace() == "ran RuntimeError"


def test_an_around_callback_may_yield_only_once():
    class Twice(Note):
        @around_perform
        def again(self):
            yield
            yield

    with pytest.raises(InvalidOption, match="again yielded twice"):
        Twice.perform_now()

    assert trace() == "ran"


@pytest.mark.parametrize(
    "decorator, method, message",
    [
        (around_perform, lambda self: None, "yields once"),
        (before_perform, lambda self: (yield), "Use @around_perform"),
        (before_enqueue, lambda self, job: None, r"takes \(self\)"),
        (after_discard, lambda self: None, r"takes \(self, error\)"),
    ],
)
def test_a_callback_of_the_wrong_shape_is_refused_when_it_is_defined(decorator, method, message):
    with pytest.raises(InvalidOption, match=message):
        decorator(method)
