"""One run's ``step``, ``iterate`` and ``report_progress``."""
import asyncio
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any, Callable, Iterable, Iterator, NamedTuple

from django_activejob.core import hooks
from django_activejob.core.calling import call
from django_activejob.core.job import ApplicationJob
from django_activejob.core.outcome import Suspended
from django_activejob.errors import InvalidStep
from django_activejob.flow import keys
from django_activejob.flow.steps import paging
from django_activejob.flow.steps.checkpoints import DONE, Checkpoints, checkpoints_for
from django_activejob.text import quoted

MOST_STEPS = 1000
LONGEST_NAME = 200
LARGEST_NUMBER = 10**18


class _Item(NamedTuple):
    """The one that a loop is at. The steps inside the loop belong to it."""

    loop: str
    position: object
    steps: list[str]


class _Loop:
    def __init__(self, start: Callable[[], Iterator[Any]]) -> None:
        self._start = start

    def __iter__(self) -> Iterator[Any]:
        """The ``for`` statement alone has the generator, which a ``break`` therefore closes."""
        return self._start()


class Progress:
    def __init__(self, job: ApplicationJob) -> None:
        self._job, self._run = job, job.executions
        self._checkpoints: Checkpoints = checkpoints_for(job)
        self.last_columns = self._checkpoints.last_columns
        self._names: set[str] = set()
        self._item: _Item | None = None

    @staticmethod
    def of(job: ApplicationJob) -> "Progress":
        if job._flow_progress is None or job._flow_progress._run != job.executions:
            job._flow_progress = Progress(job)
        return job._flow_progress

    def step(self, name: str, work: Callable[..., object], args: Any, kwargs: Any) -> None:
        if not callable(work):
            raise self._error(
                f"step() takes a function, and got a {type(work).__name__}. Write "
                f"self.step({quoted(name)}, account.fetch), without calling it."
            )
        name = self._begin(name)
        self._refuse_unsafe_nesting()
        if self._checkpoints.reached(name) is not DONE:
            self._checkpoints.stop_if_asked()
            retry = self._job._requested_retry
            call(work, *args, **kwargs)
            self._end_if_it_asked_for_a_retry(retry)
            self._checkpoints.finish(name)

    def iterate(self, name: str, items: Any, chunks_of: int | None) -> Iterable[Any]:
        try:
            walk = paging.walk_of(items, chunks_of)
        except paging.Unwalkable as error:
            raise self._error(f"iterate({quoted(name)}) {error}") from None
        return _Loop(partial(self._loop, self._begin(name), walk, self._item))

    def report(self, done: Any, total: Any) -> None:
        if not (type(done) is int and 0 <= done < LARGEST_NUMBER):
            done = self._number(done)
        if not (total is None or type(total) is int and 0 <= total < LARGEST_NUMBER):
            total = self._number(total)
        self._checkpoints.progress = done, total

    def _loop(self, name: str, walk: paging.Walk, outer: _Item | None) -> Iterator[Any]:
        checkpoints, retry = self._checkpoints, self._job._requested_retry
        self._refuse_unsafe_nesting()
        if self._item is not outer:
            raise self._error("Two iterate() take turns, as in zip(). Iterate over one list.")
        if (position := checkpoints.reached(name)) is DONE:
            return
        for item, position in walk(position):
            checkpoints.stop_if_asked()
            at = self._item = _Item(name, position, [])
            try:
                yield item
            except GeneratorExit:
                (outer.steps if outer else []).extend(at.steps)  # They end with the outer item.
                raise
            finally:
                self._item = outer
            self._end_if_it_asked_for_a_retry(retry)
            checkpoints.advance(name, position, forgetting=at.steps)
            self._names.difference_update(at.steps)
        checkpoints.finish(name)

    def _end_if_it_asked_for_a_retry(self, earlier: object) -> None:
        """Then the step or the item is not finished, and what follows must wait for it."""
        if self._job._requested_retry is not earlier and not self._checkpoints.is_in_a_handler:
            raise Suspended

    def _refuse_unsafe_nesting(self) -> None:
        """Work counts as done at once, so nothing around it may undo or drop that work later."""
        if asyncio._get_running_loop():
            raise self._error(
                "step() and iterate() use the database, so they cannot be called from async code. "
                "Make perform a plain def. A step itself may be async."
            )
        now, at_first = hooks.nesting(), self._checkpoints.nesting_at_first()
        if now.block is not at_first.block:
            raise self._error(
                "step() and iterate() cannot be inside a batch's block, which drops its jobs if "
                "the run stops. Put the block inside a step, or `with self.batch:` inside the loop."
            )
        if now.is_collecting and not at_first.is_collecting:
            raise self._error(
                "perform_all_later() takes jobs ahead of enqueueing them, so it cannot be given "
                "iterate(). Call it inside the loop, and give iterate() chunks_of=1000."
            )
        if not now.depths.items() <= at_first.depths.items():
            raise self._error(
                "step() and iterate() cannot be inside a transaction, whose rollback would undo "
                "work that counts as done. Open it inside the step or the loop."
            )

    def _begin(self, name: str) -> str:
        """Returns the name under which it is saved."""
        if self._job.atomic:
            raise self._error(
                "A job with atomic = True is one transaction, so it cannot resume in the middle. "
                "Remove that, and use transaction.atomic() inside each step."
            )
        if not (isinstance(name, str) and 0 < len(name) <= LONGEST_NAME):
            raise self._error(
                f"A step's name has 1 to {LONGEST_NAME} characters, as in 'fetch', "
                f"and {quoted(name)} has not."
            )
        full_name = name = str.__str__(name)
        if item := self._item:
            full_name = f"{keys.digest([item.loop, item.position])} {name}"
            item.steps.append(full_name)
        if full_name in self._names:
            raise self._error(f"It has two steps named {quoted(name)}. Give each its own name.")
        if len(self._names) == MOST_STEPS:
            raise self._error(f"It has over {MOST_STEPS:,} steps. Use iterate() for a loop.")
        self._names.add(full_name)
        return full_name

    def _number(self, value: Any) -> float:
        is_a_number = isinstance(value, (Real, Decimal))
        if not (is_a_number and value == value and 0 <= value < LARGEST_NUMBER):
            raise self._error(
                f"report_progress() takes numbers from 0 to 10**18, not {quoted(value)}."
            )
        return int(value) if value == int(value) else float(value)

    def _error(self, text: str) -> InvalidStep:
        return InvalidStep(f"{self._job.job_name}: {text}")
