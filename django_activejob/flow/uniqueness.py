"""Declare what becomes of a job that is enqueued while another with its key is waiting."""
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Callable

from django_activejob.adapters.inline import InlineAdapter
from django_activejob.core import clock, hooks, payloads
from django_activejob.core.adapter_lookup import get_adapter
from django_activejob.core.job import ApplicationJob
from django_activejob.core.options import checked
from django_activejob.durations import to_positive_timedelta
from django_activejob.errors import InvalidOption
from django_activejob.flow import keys
from django_activejob.flow.decorating import C, class_decorator, require_parentheses
from django_activejob.flow.key_functions import Function, KeyFunction, arguments_of
from django_activejob.text import quoted

NO_DEADLINE = 0

_KIND = "twins"
_UNTIL = {"started": keys.UNTIL_STARTED, "finished": keys.UNTIL_FINISHED}


@dataclass(frozen=True)
class Unique:
    key: KeyFunction | None
    until: str

    def mark(self, job: ApplicationJob) -> None:
        keys.add_key(job, _UNTIL[self.until] + _digest(self.key, job))


@dataclass(frozen=True)
class Debounce:
    key: KeyFunction | None
    wait: timedelta
    longest: timedelta | None

    def mark(self, job: ApplicationJob) -> None:
        if isinstance(get_adapter(type(job)), InlineAdapter):  # Nothing can wait there.
            return
        now = job.enqueued_at or clock.now()
        job.scheduled_at = max(job.scheduled_at or now, now + self.wait)
        if self.longest:
            job.scheduled_at = min(job.scheduled_at, now + self.longest)
        payloads.of(job)["scheduled_at"] = payloads.write_time(job.scheduled_at)
        deadline = (now + self.longest).timestamp() if self.longest else NO_DEADLINE
        keys.add_key(job, keys.DEBOUNCE + _digest(self.key, job), deadline)


def unique(key: Function | None = None, *, until: str = "started") -> Callable[[C], C]:
    """Drop a job while its twin has not ``"started"``, or has not ``"finished"``::

        @unique()
        class Reindex(ApplicationJob): ...

    Twins have the same arguments, or the same result of ``key``.
    """
    require_parentheses(key, "@unique()")
    if (word := str(until).strip().lower()) not in _UNTIL:
        raise InvalidOption(f"@unique: until must be 'started' or 'finished', not {quoted(until)}.")
    return _declare("@unique", Unique(KeyFunction.checked("@unique", key), word))


def debounce(
    wait: float | timedelta,
    key: Function | None = None,
    *,
    longest: float | timedelta | None = None,
) -> Callable[[C], C]:
    """Run a burst of twins once: ``wait`` after the last, and at most ``longest`` after the first::

    @debounce(5, key=lambda document: document, longest=60)
    class RenderPreview(ApplicationJob): ...
    """
    require_parentheses(wait, "@debounce(5)")
    name = "@debounce"
    quiet = checked(name, "wait", to_positive_timedelta, wait)
    most = None if longest is None else checked(name, "longest", to_positive_timedelta, longest)
    if most and most < quiet:
        raise InvalidOption(f"{name}: longest is shorter than wait. Make it at least as long.")
    return _declare(name, Debounce(KeyFunction.checked(name, key), quiet, most))


def _declare(name: str, control: Unique | Debounce) -> Callable[[C], C]:
    def add(cls: Any) -> None:
        if hooks.declared_on(cls, _KIND):
            raise InvalidOption(f"{cls.job_name} may have one @unique or one @debounce. Keep one.")
        if control.key:
            control.key.require_fit(cls)
        hooks.add_control(cls, _KIND, control)

    return class_decorator(name, add)


def _digest(key: KeyFunction | None, job: ApplicationJob) -> str:
    value = key.value_for(job) if key else arguments_of(job)
    return keys.digest([job.job_name, value], job.job_name)
