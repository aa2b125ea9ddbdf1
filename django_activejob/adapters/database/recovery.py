"""Put back the jobs of a worker process that is gone. A lost run uses no attempt.

A job that may have killed its process is a *suspect*, and is rerun alone. It waits as ``retrying``
with a ``finished_at``, which keeps it from the dispatcher and lets an index find it.
"""
import json
from collections import Counter
from typing import Collection, Sequence

from django.db.models import Count, F, Q, QuerySet
from django.db.models.functions import Coalesce, Trim

from django_activejob.adapters.backend import Departure
from django_activejob.core import clock
from django_activejob.core.events import logger
from django_activejob.core.queues import QueuePattern
from django_activejob.errors import WorkerCrashed
from django_activejob.models import JobRecord, State, WorkerRecord
from django_activejob.models.locking import locked
from django_activejob.text import class_path, counted, one_line

IS_SUSPECT = Q(state=State.RETRYING, finished_at__isnull=False)
MOST_DEATHS_ALONE = 3
# In a row's counters: its process was killed, and its rules are yet to see.
TIMED_OUT = "timed_out"
_LOST = "Its worker process died or froze. It will be run again alone, with no attempt used."


def crashed_too_often() -> WorkerCrashed:
    return WorkerCrashed(
        f"The job's process died {MOST_DEATHS_ALONE} times while it ran alone. Look for a lack of "
        "memory, a crash in C code or a call of os._exit(), and then retry it."
    )


def held_by(worker: int) -> set[int]:
    held = JobRecord.objects.filter(state=State.RUNNING, worker=worker)
    return set(held.values_list("pk", flat=True))


def missing_workers() -> list[int]:
    running = JobRecord.objects.filter(state=State.RUNNING).exclude(worker=JobRecord.ELSEWHERE)
    abandoned: QuerySet = running.exclude(worker__in=WorkerRecord.objects.values("pk"))
    return list(abandoned.values_list("worker", flat=True).distinct())


def recover(departure: Departure) -> bool:
    held = held_by(departure.worker)
    if not held:
        return True
    # With no word of which were running, any of them may have been.
    involved = (departure.running or held) if departure.has_crashed else set()
    with locked(JobRecord, held, Q(worker=departure.worker)) as rows:
        count = rows.count()
        for pk, counters in rows.filter(pk__in=departure.timed_out).values_list("pk", "counters"):
            marked = {**json.loads(counters or "{}"), TIMED_OUT: True}
            rows.filter(pk=pk).update(counters=json.dumps(marked), deaths=None)
        _suspect(rows.filter(pk__in=involved - departure.timed_out), len(involved) == 1)
        put_back(rows)
        given_up = _give_up(rows.filter(deaths__gt=MOST_DEATHS_ALONE))
    if count:
        logger.warning("Put back %s of a worker process that is gone.", counted(count, "job"))
    for name, job_id in given_up:
        logger.error("Failed %s %s: even loading it kills its process.", one_line(name), job_id)
    return count == len(held)


def put_back(rows: QuerySet) -> None:
    """They keep their place in the queue."""
    free = {"worker": None, "started_at": None}
    rows.filter(deaths=None).update(state=State.QUEUED, **free)
    rows.exclude(deaths=None).update(state=State.RETRYING, finished_at=clock.now(), **free)


def suspects() -> QuerySet:
    # Given the bare column, SQLite would take its index, and read every job that awaits a retry.
    return JobRecord.objects.filter(IS_SUSPECT).annotate(queue=Trim("queue_name"))


def suspects_by_queue(patterns: Sequence[QueuePattern]) -> Counter[str]:
    counts = suspects().values_list("queue").annotate(jobs=Count("*")).order_by()
    return Counter({name: n for name, n in counts if any(each.matches(name) for each in patterns)})


def _suspect(rows: QuerySet, was_alone: bool) -> None:
    deaths = Coalesce(F("deaths"), 0) + int(was_alone)
    rows.update(deaths=deaths, error_class=class_path(WorkerCrashed), error_message=_LOST)


def _give_up(rows: QuerySet) -> Collection[tuple[str, str]]:
    """The process that was to fail such a job, and run its callbacks, died too."""
    names = list(rows.values_list("job_class", "job_id"))
    rows.update(
        state=State.FAILED,
        executions=F("executions") + 1,
        error_message=str(crashed_too_often()),
        deaths=None,
    )
    return names
