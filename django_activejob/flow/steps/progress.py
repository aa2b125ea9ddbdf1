"""One run's ``step``, ``iterate`` and ``report_progress``."""
import math
from decimal import Decimal
from numbers import Real
from typing import Any, Callable, Iterator, NamedTuple

from django_activejob.core.calling import call
from django_activejob.core.job import ApplicationJob
from django_activejob.errors import InvalidStep
from django_activejob.flow import keys
from django_activejob.flow.steps import paging
from django_activejob.flow.steps.checkpoints import DONE, Checkpoints, checkpoints_for
from django_activejob.text import quoted

MOST_STEPS = 1000
LONGEST_NAME = 200


class _Item(NamedTuple):
    """The one that a loop is at. The steps inside the loop belong to it."""

    loop: str
    position: object
    steps: list[str]


class Progress:
    def __init__(self, job: ApplicationJob) -> None:
        self._job, self._run = job, job.executions
        self._checkpoints: Checkpoints = checkpoints_for(job)
        self.last_columns = self._checkpoints.last_columns
        self._names: set[str] = set()
        self._item: _Item | None = None

    @staticmethod
    def of(job: ApplicationJob) -> "Progress":
        if job._progress is None or job._progress._run != job.executions:
            job._progress = Progress(job)
        return job._progress

    def step(self, name: str, work: Callable[..., object], args: Any, kwargs: Any) -> None:
        if not callable(work):
            raise self._error(
                f"step() takes a function, and got a {type(work).__name__}. Write "
                f"self.step({quoted(name)}, account.fetch), without calling it."
            )
        name = self._begin(name)
        self._checkpoints.require_no_transaction()
        if self._checkpoints.reached(name) is not DONE:
            self._checkpoints.stop_if_asked()
            call(work, *args, **kwargs)
            self._checkpoints.finish(name)

    def iterate(self, name: str, items: Any) -> Iterator[Any]:
        try:
            walk = paging.walk_of(items)
        except paging.Unwalkable as error:
            raise self._error(f"iterate({quoted(name)}) {error}") from None
        return self._loop(self._begin(name), walk, self._item)

    def report(self, done: Any, total: Any) -> None:
        if not (type(done) is int and done >= 0):
            done = self._number(done)
        if not (total is None or type(total) is int and total >= 0):
            total = self._number(total)
        self._checkpoints.progress = done, total

    def _loop(self, name: str, walk: paging.Walk, outer: _Item | None) -> Iterator[Any]:
        checkpoints = self._checkpoints
        checkpoints.require_no_transaction()
        if self._item is not outer:
            raise self._error("Two iterate() take turns, as in zip(). Iterate over one list.")
        if (position := checkpoints.reached(name)) is DONE:
            return
        for item, position in walk(position):
            checkpoints.stop_if_asked()
            at = self._item = _Item(name, position, [])
            try:
                yield item
            finally:
                self._item = outer
            checkpoints.advance(name, position, forgetting=at.steps)
            self._names.difference_update(at.steps)
        checkpoints.finish(name)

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
        if not (isinstance(value, (Real, Decimal)) and math.isfinite(value) and not value < 0):
            raise self._error(f"report_progress() takes numbers from 0 up, not {quoted(value)}.")
        return int(value) if value == int(value) else float(value)

    def _error(self, text: str) -> InvalidStep:
        return InvalidStep(f"{self._job.job_name}: {text}")
