"""What an assertion asks of a job, and how a job falls short of it."""
from datetime import datetime, timedelta
from typing import Any, Iterable, Iterator, Mapping, Sequence

from django_activejob.core import clock
from django_activejob.core.job import ApplicationJob
from django_activejob.core.options import checked
from django_activejob.core.queues import checked_queue_name, with_prefix
from django_activejob.core.signature import signature_of
from django_activejob.durations import to_timedelta
from django_activejob.errors import InvalidOption
from django_activejob.testing.comparing import call_of, differences_in_args, differences_in_kwargs
from django_activejob.text import counted, quoted

LEEWAY = timedelta(seconds=1)
MOST_JOBS_LISTED = 20

__tracebackhide__ = __unittest = True


class Expectation:
    """None matches anything, and so does the class ``ApplicationJob``."""

    def __init__(
        self,
        job_class: type[ApplicationJob],
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
        queue: str | None = None,
        at: object = None,
    ) -> None:
        # A wrong value would match no job, and so let assert_not_enqueued() pass.
        if not (isinstance(job_class, type) and issubclass(job_class, ApplicationJob)):
            raise InvalidOption(
                f"Give a job's class, such as SendReceipt, not {quoted(job_class)}."
            )
        if not (args is None or type(args) in (list, tuple)):
            raise InvalidOption(f"args must be a list or a tuple. Write args=[{quoted(args)}].")
        if not (kwargs is None or isinstance(kwargs, Mapping)):
            raise InvalidOption(f"kwargs must be a dict, not {quoted(kwargs)}.")
        self._class, self._args, self._kwargs = job_class, args, kwargs
        self._name = "job" if job_class is ApplicationJob else job_class.job_name
        self._queue = None if queue is None else checked(self._name, "queue", _full_name, queue)
        self._at = None if at is None else checked(self._name, "at", _moment_or_wait, at)

    def is_met_by(self, job: ApplicationJob) -> bool:
        return self._is_of_the_class(job) and not any(self._differences(job))

    def require(
        self,
        count: int | None,
        state: str,
        jobs: Sequence[ApplicationJob],
        others: Sequence[ApplicationJob],
    ) -> Any:
        """The first of the jobs that match. ``others`` are those that are not in this state."""
        if count == 0:
            self._require_a_possible_call()
        matches = list(filter(self.is_met_by, jobs))
        if len(matches) == count or matches and count is None:
            return next(iter(matches), None)
        amount = {None: "a", 0: "no"}.get(count, count)
        lines = [f"Expected {amount} {self._name}{self._terms()} to be {state}, and found "]
        lines[0] += f"{len(matches) or 'none'}."
        if count is None or len(matches) < count:
            lines += self._near_miss(jobs)
            if any(map(self.is_met_by, others)):
                lines.append(_OTHER_STATE[state])
        raise AssertionError("\n".join([*lines, *_listing(jobs, state)]))

    def _require_a_possible_call(self) -> None:
        try:
            if signature := signature_of(self._class):
                signature.bind_partial(*self._args or (), **self._kwargs or {})
        except TypeError as error:
            raise InvalidOption(
                f"No {self._name} could have those arguments, so this cannot fail: {error}."
            ) from None

    def _is_of_the_class(self, job: ApplicationJob) -> bool:
        return self._class in (type(job), ApplicationJob)

    def _differences(self, job: ApplicationJob) -> Iterator[object]:
        if self._queue not in (None, job.queue_name):
            yield f"queue: expected {self._queue!r}, found {job.queue_name!r}"
        if self._at is not None:
            yield from _differences_in_time(self._at, job)
        if self._args is not None:
            yield from differences_in_args(self._args, job)
        if self._kwargs is not None:
            yield from differences_in_kwargs(self._kwargs, job)

    def _near_miss(self, jobs: Sequence[ApplicationJob]) -> list[str]:
        compared = ((job, [*self._differences(job)]) for job in jobs if self._is_of_the_class(job))
        if not (misses := [(job, differences) for job, differences in compared if differences]):
            return []
        job, differences = min(misses, key=lambda miss: len(miss[1]))
        return [f"The nearest is {call_of(job)}:", *(f"  {each}" for each in differences)]

    def _terms(self) -> str:
        given = {"args": self._args, "kwargs": self._kwargs, "queue": self._queue}
        terms = [f"{name}={quoted(value)}" for name, value in given.items() if value is not None]
        terms += [] if self._at is None else [f"at={self._at}"]
        return f" with {', '.join(terms)}" if terms else ""


_OTHER_STATE = {
    "enqueued": "Such a job has been performed already. See assert_performed().",
    "performed": "Such a job is still enqueued. Call perform_enqueued() or drain() first.",
}


def job_classes_in(given: Any) -> Iterable[Any]:
    if given is None:
        return [ApplicationJob]
    return given if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _full_name(queue: object) -> str:
    return with_prefix(checked_queue_name(queue))


def _moment_or_wait(at: object) -> datetime | timedelta:
    return clock.checked_moment(at) if isinstance(at, datetime) else to_timedelta(at)


def _differences_in_time(at: datetime | timedelta, job: ApplicationJob) -> Iterator[str]:
    due: Any = job.scheduled_at or job.enqueued_at
    found = due if isinstance(at, datetime) else due - job.enqueued_at
    if abs(found - at) > LEEWAY:
        yield f"at: expected {at}, found {found if job.scheduled_at else 'no wait'}"


def _listing(jobs: Sequence[ApplicationJob], state: str) -> Iterator[str]:
    yield f"{state.capitalize()}: {counted(len(jobs), 'job') if jobs else 'nothing'}"
    for job in jobs[:MOST_JOBS_LISTED]:
        when = f" for {job.scheduled_at:%Y-%m-%d %H:%M:%S} UTC" if job.scheduled_at else ""
        yield f"  {call_of(job)} on {job.queue_name!r}{when}"
    if len(jobs) > MOST_JOBS_LISTED:
        yield f"  and {len(jobs) - MOST_JOBS_LISTED:,} more"
