"""Whether jobs are being run, for a probe to ask."""
import socket
from typing import NamedTuple

from django.db.models import F, Min, Q, QuerySet

from django_activejob.adapters.database.recovery import IS_SUSPECT
from django_activejob.adapters.dispatching import is_due
from django_activejob.core import clock
from django_activejob.models import State, WorkerRecord
from django_activejob.models.worker_record import DatabaseClock
from django_activejob.processes import has_ended_or_stopped


class Health(NamedTuple):
    hostname: str
    fetching_processes: int
    oldest_due_seconds: float | None  # None if no job is due, or if nobody asked.
    problems: list[str]


def health(max_age: float | None, jobs: QuerySet) -> Health:
    """With ``max_age``, none of ``jobs`` may have been due for more seconds than that."""
    hostname, problems = socket.gethostname(), []
    if not (fetching := _fetching_processes(hostname)):
        problems.append(f"No worker on {hostname} is fetching jobs.")
    age = None if max_age is None else _age_of_oldest_due(jobs)
    if age is not None and max_age is not None and age > max_age:
        problems.append(f"The oldest due job has waited {age:.0f} s, more than {max_age:g} s.")
    return Health(hostname, fetching, age, problems)


def _fetching_processes(hostname: str) -> int:
    recently = DatabaseClock() - F("lost_after") / 2
    here = WorkerRecord.objects.filter(hostname=hostname, is_fetching=True, heartbeat__gte=recently)
    # A row outlasts a worker that was killed.
    return sum(not has_ended_or_stopped(pid) for pid in here.values_list("pid", flat=True))


def _age_of_oldest_due(jobs: QuerySet) -> float | None:
    groups = map(jobs.filter, [Q(state=State.QUEUED), is_due(), IS_SUSPECT])
    times = [group.aggregate(oldest=Min("scheduled_at"))["oldest"] for group in groups]
    ages = [(clock.now() - clock.to_utc(each)).total_seconds() for each in times if each]
    return max(*ages, 0.0) if ages else None
