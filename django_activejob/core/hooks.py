"""Where flow control steps into a job's life. A plain job's enqueue and run pass it by."""
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Collection, NamedTuple, Protocol, Sequence, cast

from django.utils.functional import SimpleLazyObject
from django.utils.module_loading import import_string

from django_activejob.core.outcome import State
from django_activejob.core.transactions import open_transactions

if TYPE_CHECKING:
    from django_activejob.core.job import ApplicationJob

Jobs = Sequence["ApplicationJob"]

_DECLARED = "_activejob_controls"


class Control(Protocol):
    """What a decorator adds to a class, or a block to each job that is enqueued in it."""

    def mark(self, job: "ApplicationJob") -> None:
        """Write into the payload of a job that is being enqueued. It may refuse the job."""


def add_control(cls: Any, kind: str, control: Control) -> None:
    """A class's own controls of one kind replace those of that kind which it would inherit."""
    own = vars(cls).get(_DECLARED, {})
    setattr(cls, _DECLARED, {**own, kind: (*own.get(kind, ()), control)})
    cls._flow_controls = controls_of(cls)


def controls_of(cls: type) -> tuple[Control, ...]:
    by_kind: dict[str, tuple[Control, ...]] = {}
    for parent in reversed(cls.__mro__):
        by_kind |= vars(parent).get(_DECLARED, {})
    return tuple(control for controls in by_kind.values() for control in controls)


def declared_on(cls: type, kind: str) -> tuple[Any, ...]:
    return vars(cls).get(_DECLARED, {}).get(kind, ())


enclosing: ContextVar[Control | None] = ContextVar("enclosing block", default=None)
# While ``perform_all_later`` takes jobs from a generator, ahead of enqueueing them.
is_collecting: ContextVar[bool] = ContextVar("collecting jobs", default=False)


class Nesting(NamedTuple):
    """What would undo or drop the caller's work if it raised."""

    block: Control | None
    is_collecting: bool
    depths: dict[str, int]  # Of the open transactions, by alias.


def nesting() -> Nesting:
    depths = {each.alias: len(each.savepoint_ids) for each in open_transactions()}
    return Nesting(enclosing.get(), is_collecting.get(), depths)


class Ending(NamedTuple):
    """What a job was left as, by a run or by someone else."""

    job_id: str  # Its 32 digits.
    state: State | None  # None if its row is gone.
    has_failed: bool
    marks: Any = None  # From the payload, if a run has ended.


class Flow(Protocol):
    def send(self, adapter: Any, jobs: Jobs) -> Jobs:
        """Takes the jobs that have marks, instead of the adapter. Returns those that it kept."""

    def may_start(self, job: "ApplicationJob") -> bool:
        """If not, the job is left as blocked."""

    def progress_of(self, job: "ApplicationJob") -> Any:
        ...

    def batch_of(self, job: "ApplicationJob") -> Any:
        ...

    # These three are called in the transaction that has changed the rows, and holds their locks.

    def note_endings(self, endings: Sequence[Ending]) -> None:
        ...

    def note_given_up(self, job_ids: Collection[str], state: State) -> None:
        """They were failed or discarded between runs."""

    def note_queued(self, job_ids: Collection[str]) -> None:
        """They have fallen due, or were retried by a person."""

    def catch_up(self) -> bool:
        """For a last look: whether any job has been let go, or is about to be."""

    def chores(self) -> Sequence[Any]:
        """For a process that has no ``runjobs``. Each returns the seconds to its next turn."""


# Imported on first use, so that a process which needs no flow control starts sooner.
flow = cast(Flow, SimpleLazyObject(lambda: import_string("django_activejob.flow.wiring.Flow")()))
