"""Whether jobs are being run, for a probe to ask."""
import socket
from typing import NamedTuple

from django.db.models import F, Min, Q

from django_activejob.adapters.database.recovery import IS_SUSPECT
from django_activejob.adapters.dispatching import is_due
from django_activejob.adapters.sources import QueueDepth
from django_activejob.core import clock
from django_activejob.core.queues import with_prefix
from django_activejob.models import State, WorkerRecord
from django_activejob.models.worker_record import DatabaseClock
from django_activejob.operations.finding import matching
from django_activejob.operations.status import broker_depths
from django_activejob.processes import has_ended_or_stopped


class Health(NamedTuple):
    hostname: str
    fetching_processes: int
    oldest_due_seconds: float | None  # None if no job is due, or if nobody asked.
    problems: list[str]


def health(max_age: float | None, queue: str | None) -> Health:
    """With ``max_age``, no job in the queue, or in any, may have been due for more seconds."""
    hostname, problems = socket.gethostname(), []
    if not (fetching := _fetching_processes(hostname)):
        problems.append(f"No worker on {hostname} is fetching jobs.")
    age = None
    if max_age is not None:
        depths, outages = broker_depths()
        age = _age_of_oldest_due(queue, depths)
        problems += outages
    if age is not None and max_age is not None and age > max_age:
        problems.append(f"The oldest due job has waited {age:.0f} s, more than {max_age:g} s.")
    return Health(hostname, fetching, age, problems)


def _fetching_processes(hostname: str) -> int:
    recently = DatabaseClock() - F("lost_after") / 2
    here = WorkerRecord.objects.filter(hostname=hostname, is_fetching=True, heartbeat__gte=recently)
    # A row outlasts a worker that was killed.
    return sum(not has_ended_or_stopped(pid) for pid in here.values_list("pid", flat=True))


def _age_of_oldest_due(queue: str | None, in_brokers: list[QueueDepth]) -> float | None:
    groups = map(matching(queue=queue).filter, [Q(state=State.QUEUED), is_due(), IS_SUSPECT])
    times = [group.aggregate(oldest=Min("scheduled_at"))["oldest"] for group in groups]
    wanted = (each for each in in_brokers if not queue or each.name == with_prefix(queue.strip()))
    times += [each.oldest_due_at for each in wanted]
    ages = [(clock.now() - clock.to_utc(each)).total_seconds() for each in times if each]
    return max(*ages, 0.0) if ages else None
