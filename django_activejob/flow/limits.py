"""Declare how many jobs may run at once, and how many may start in a length of time."""
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import lru_cache
from operator import attrgetter
from typing import Any, Callable

from django_activejob.core import hooks, registry
from django_activejob.core.job import ApplicationJob
from django_activejob.core.options import checked
from django_activejob.durations import to_positive_timedelta
from django_activejob.flow import keys
from django_activejob.flow.decorating import C, class_decorator, require_parentheses
from django_activejob.flow.key_functions import Function, KeyFunction
from django_activejob.text import quoted

LARGEST_LIMIT = 100_000
PREFIX_LENGTH = 16


@dataclass(frozen=True)
class Limit:
    """So many slots for each key. A throttle's slot stays taken for ``per`` after its start."""

    size: int
    key: KeyFunction | None
    group: str | None
    per: float | None = None
    place: int = 0  # Among its class's limits that are otherwise alike.

    @property
    def shape(self) -> tuple[float | None, bool, str | None]:
        return self.per, self.key is None, self.group

    def mark(self, job: ApplicationJob) -> None:
        keys.add_key(job, self.key_for(job), self.size)

    def key_for(self, job: ApplicationJob) -> str:
        value = self.key and self.key.value_for(job)
        return self.prefix_for(job.job_name) + keys.digest(value, job.job_name)

    def prefix_for(self, job_name: str) -> str:
        """It leaves out the size, so that a deploy can change that for the jobs that wait."""
        return _prefix(*self.shape, self.place, job_name)


def limit_concurrency(
    to: int = 1, *, key: Function | None = None, group: str | None = None
) -> Callable[[C], C]:
    """Let only so many jobs with the same key run at once. The others wait their turn::

        @limit_concurrency(to=2, key=lambda account: account)
        class SyncAccount(ApplicationJob): ...

    With no ``key``, the limit is for the whole class. Classes in one ``group`` share theirs.
    """
    require_parentheses(to, "@limit_concurrency(to=1)")
    name = "@limit_concurrency"
    return _declare(name, checked(name, "to", _checked_size, to), key, group, None)


def throttle(
    limit: int,
    per: float | timedelta = timedelta(seconds=1),
    *,
    key: Function | None = None,
    group: str | None = None,
) -> Callable[[C], C]:
    """Let only so many jobs with the same key start in any span of ``per``::

    @throttle(10, per=timedelta(seconds=1))
    class CallTheCarrier(ApplicationJob): ...
    """
    require_parentheses(limit, "@throttle(10, per=1)")
    name = "@throttle"
    seconds = checked(name, "per", to_positive_timedelta, per).total_seconds()
    return _declare(name, checked(name, "the limit", _checked_size, limit), key, group, seconds)


def limits_of(job: Any) -> list[Limit]:
    """Takes a job or its class."""
    return [control for control in job._flow_controls if isinstance(control, Limit)]


def current_sizes() -> dict[str, int]:
    """By prefix, as this process's code has them."""
    sizes: dict[str, int] = {}
    for cls in filter(attrgetter("_flow_controls"), registry.all_classes()):
        for limit in limits_of(cls):
            prefix = limit.prefix_for(cls.job_name)
            sizes[prefix] = min(limit.size, sizes.get(prefix, limit.size))
    return sizes


def _declare(name: str, size: int, key: Any, group: Any, per: float | None) -> Callable[[C], C]:
    group = None if group is None else checked(name, "group", _checked_group, group)
    limit = Limit(size, KeyFunction.checked(name, key), group, per)

    def add(cls: Any) -> None:
        if limit.key:
            limit.key.require_fit(cls)
        # In a group they share their slots, as the two accounts of a transfer would.
        alike = [each for each in hooks.declared_on(cls, name) if each.shape == limit.shape]
        hooks.add_control(cls, name, replace(limit, place=0 if group else len(alike)))

    return class_decorator(name, add)


@lru_cache(maxsize=1024)
def _prefix(per: float | None, is_for_all: bool, group: str | None, place: int, job: str) -> str:
    # A job takes its own key's slot first, so that it waits for that with no shared one in hand.
    rank = f"{keys.THROTTLE if per else keys.CONCURRENCY}{is_for_all:d}"
    return (rank + keys.digest([group, None if group else job, per, place]))[:PREFIX_LENGTH]


def _checked_size(value: object) -> int:
    if type(value) is not int or not 1 <= value <= LARGEST_LIMIT:
        raise ValueError(
            f"must be a whole number from 1 to {LARGEST_LIMIT:,}, not {quoted(value)}."
        )
    return value


def _checked_group(value: object) -> str:
    if not (isinstance(value, str) and value.strip()):
        raise ValueError(f"must be a name, such as 'carrier', not {quoted(value)}.")
    return str.strip(value).casefold()
