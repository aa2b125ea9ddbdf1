"""Whether jobs are being run, for a probe to ask."""
import socket
from typing import NamedTuple

from django.db.models import F

from django_activejob.core.queues import with_prefix
from django_activejob.models import WorkerRecord
from django_activejob.models.worker_record import DatabaseClock
from django_activejob.operations.pausing import doubt_about, queue_named
from django_activejob.operations.status import Status
from django_activejob.processes import has_ended_or_stopped


class Health(NamedTuple):
    hostname: str
    fetching_processes: int
    oldest_due_seconds: float | None  # None if no job is due, or if nobody asked.
    problems: list[str]
    warning: str


def health(max_age: float | None, queue: str | None) -> Health:
    """With ``max_age``, no job in the queue, or in any that is not paused, may be older."""
    hostname, problems = socket.gethostname(), []
    if not (fetching := _fetching_processes(hostname)):
        problems.append(f"No worker on {hostname} is fetching jobs.")
    age, warning = None, ""
    if max_age is not None:
        status = Status()
        wanted = [each for each in status.queues if not each.pause]
        if queue is not None:
            known = [each.name for each in status.queues]
            name = queue_named(queue, known)
            wanted = [each for each in status.queues if with_prefix(each.name) == name]
            warning = doubt_about(name, known)
        age = max((each.seconds_waited for each in wanted if each.oldest_due_at), default=None)
        problems += status.brokers.outages
    if age is not None and max_age is not None and age > max_age:
        problems.append(f"The oldest due job has waited {age:.0f} s, more than {max_age:g} s.")
    return Health(hostname, fetching, age, problems, warning)


def _fetching_processes(hostname: str) -> int:
    recently = DatabaseClock() - F("lost_after") / 2
    here = WorkerRecord.objects.filter(hostname=hostname, is_fetching=True, heartbeat__gte=recently)
    # A row outlasts a worker that was killed.
    return sum(not has_ended_or_stopped(pid) for pid in here.values_list("pid", flat=True))
