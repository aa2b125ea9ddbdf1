"""The options of ``set()``, ``enqueue()`` and ``retry_job()``."""
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Callable, Mapping, NamedTuple, TypeVar

from django_activejob.core.clock import checked_moment
from django_activejob.core.queues import checked_priority, checked_queue_name
from django_activejob.durations import to_timedelta
from django_activejob.errors import InvalidOption
from django_activejob.text import did_you_mean, quoted

if TYPE_CHECKING:
    from django_activejob.core.job import ApplicationJob

T = TypeVar("T")


def checked(owner: str, name: str, parse: Callable[[Any], T], value: object) -> T:
    """Parse one option, and name its owner if it is wrong."""
    try:
        return parse(value)
    except ValueError as error:
        raise InvalidOption(f"{owner}: {name} {error}") from None


def _checked_wait(value: object) -> timedelta:
    if isinstance(value, datetime):
        raise ValueError(f"must be a length of time, not the moment {value}. Use wait_until.")
    return max(to_timedelta(value), timedelta(0))


def checked_metadata(value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError(
            f"must be a dict, such as {{'tenant': 'acme'}}, not of type {type(value).__name__}."
        )
    return dict(value)


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "wait": _checked_wait,
    "wait_until": checked_moment,
    "queue": checked_queue_name,
    "priority": checked_priority,
    "metadata": checked_metadata,
}
_OTHER_LIBRARIES_NAMES = {"countdown": "wait", "delay": "wait", "eta": "wait_until"}


class Options(NamedTuple):
    """Checked options. None stands for one that was not given."""

    when: timedelta | datetime | None = None
    queue: str | None = None
    priority: int | None = None
    metadata: Mapping[str, Any] = {}

    @classmethod
    def parse(cls, owner: str, given: Mapping[str, Any]) -> "Options":
        values = {}
        for name, value in given.items():
            if name not in _PARSERS:
                nearest = did_you_mean(_OTHER_LIBRARIES_NAMES.get(name, name), _PARSERS)
                raise InvalidOption(
                    f"{owner} has no option {quoted(name)}.{nearest} "
                    f"Its options are {', '.join(_PARSERS)}."
                )
            if value is not None:
                values[name] = checked(owner, name, _PARSERS[name], value)
        wait = values.pop("wait", None)
        return cls(values.pop("wait_until", wait), **values)

    def overridden_by(self, later: "Options") -> "Options":
        return Options(
            self.when if later.when is None else later.when,
            self.queue if later.queue is None else later.queue,
            self.priority if later.priority is None else later.priority,
            {**self.metadata, **later.metadata},
        )

    def apply_to(self, job: "ApplicationJob") -> None:
        if isinstance(self.when, timedelta):
            job._wait, job.scheduled_at = self.when, None
        elif self.when is not None:
            job._wait, job.scheduled_at = None, self.when
        if self.queue is not None:
            job.queue_name = self.queue
        if self.priority is not None:
            job.priority = self.priority
        if self.metadata:
            job.metadata.update(self.metadata)
