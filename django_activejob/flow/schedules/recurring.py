"""Declare when a job is to be enqueued."""
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from functools import cached_property
from typing import Any, Callable, Mapping, Sequence

from django.apps import apps

from django_activejob.core import registry, signature
from django_activejob.core.error_reports import Reporter
from django_activejob.core.events import logger
from django_activejob.core.job import ApplicationJob
from django_activejob.core.options import checked
from django_activejob.errors import InvalidOption
from django_activejob.flow import keys
from django_activejob.flow.decorating import C, class_decorator, require_parentheses
from django_activejob.flow.schedules import timing
from django_activejob.flow.schedules.timing import Cron, Interval
from django_activejob.text import quoted

_SCHEDULES = "_activejob_schedules"
_NAME = "@recurring"


@dataclass(frozen=True, eq=False)
class Schedule:
    job_class: type[ApplicationJob]
    timing: Cron | Interval
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @cached_property
    def family(self) -> str:
        """It stays the same when a deploy changes only the times."""
        name = self.job_class.job_name
        return keys.digest([name, self.args, self.kwargs], name)

    @property
    def id(self) -> str:
        return keys.digest([self.family, str(self.timing)])

    def enqueue(self, slot: datetime) -> ApplicationJob | None:
        """The job's ``scheduled_at`` tells it which slot it is for."""
        job = self.job_class(*deepcopy(self.args), **deepcopy(self.kwargs))
        if hasattr(job, "perform"):
            job._flow_controls = (*job._flow_controls, self)
        return job.enqueue(wait_until=slot)

    def reporter(self) -> Reporter:
        """For an error in enqueueing, which may have come from the class's ``__init__``."""
        job = object.__new__(self.job_class)
        ApplicationJob.__init__(job, *self.args, **self.kwargs)
        return Reporter(job)

    def mark(self, job: ApplicationJob) -> None:
        keys.add_key(job, keys.SCHEDULE + self.id)


def recurring(
    cron: str | None = None,
    *,
    every: float | timedelta | None = None,
    time_zone: str | tzinfo | None = None,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
) -> Callable[[C], C]:
    """Have every ``runjobs`` see to it that the job is enqueued, once, at each of these times::

    @recurring("30 2 * * *", time_zone="Europe/Berlin")
    @recurring(every=timedelta(minutes=5), args=["quick"])
    class Tidy(ApplicationJob): ...
    """
    require_parentheses(cron, '@recurring("@daily")')
    when = _timing_for(cron, every, time_zone)
    if not isinstance(args, (list, tuple)) or not isinstance(kwargs or {}, Mapping):
        raise InvalidOption(f"{_NAME}: args must be a list or a tuple, and kwargs a dict.")

    def add(cls: Any) -> None:
        schedule = Schedule(cls, when, tuple(args), dict(kwargs or {}))
        signature.check_call(cls, len(schedule.args), tuple(schedule.kwargs))
        if any(each.id == schedule.id for each in schedules_of(cls)):
            raise InvalidOption(
                f"{cls.job_name} has the schedule {quoted(str(when))} twice. Keep one."
            )
        setattr(cls, _SCHEDULES, (schedule, *schedules_of(cls)))
        if apps.ready and "<locals>" not in cls.__qualname__:
            text = (
                "%s may never be scheduled, since start-up did not import it. Move it to jobs.py."
            )
            logger.warning(text, cls.job_name)

    return class_decorator(_NAME, add)


def schedules_of(cls: type) -> tuple[Schedule, ...]:
    """A subclass has none of its parent's."""
    return vars(cls).get(_SCHEDULES, ())


def all_schedules() -> list[Schedule]:
    return [schedule for cls in registry.all_classes() for schedule in schedules_of(cls)]


def _timing_for(cron: object, every: object, time_zone: object) -> Cron | Interval:
    if (cron is None) == (every is None):
        raise InvalidOption(f"{_NAME} takes either a cron expression, such as '@daily', or every=.")
    if every is None:
        zone = checked(_NAME, "time_zone", timing.checked_zone, time_zone) if time_zone else None
        return Cron(checked(_NAME, "the expression", timing.checked_expression, cron), zone)
    if time_zone is not None:
        raise InvalidOption(f"{_NAME}: every= counts real time, so it takes no time_zone.")
    return Interval(checked(_NAME, "every", timing.checked_interval, every))
