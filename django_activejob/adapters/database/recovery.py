"""Put back the jobs of a worker process that is gone. A lost run uses no attempt.

A job that may have killed its process is a *suspect*, and is rerun alone. It waits as ``retrying``
with a ``finished_at``, which keeps it from the dispatcher and lets an index find it.
"""
import json
from contextlib import suppress
from typing import Any, Collection, Sequence

from django import db
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Coalesce, Trim

from django_activejob.adapters.database import notices
from django_activejob.adapters.database.inserting import with_a_second_try
from django_activejob.adapters.fetching.worker_exit import WorkerExit
from django_activejob.adapters.monitoring import instructions
from django_activejob.adapters.storing import adoption, receipts
from django_activejob.adapters.storing.receipts import Receipt
from django_activejob.core import clock, hooks
from django_activejob.core.events import logger
from django_activejob.core.payloads import HAS_RECORD, Payload
from django_activejob.core.queues import QueuePattern, is_among
from django_activejob.errors import JobCancelled, JobTimeout, WorkerCrashed
from django_activejob.models import JobRecord, State, WorkerRecord
from django_activejob.models.base import job_connection, job_transaction
from django_activejob.models.locking import has_key_in, locked, unplanned
from django_activejob.text import class_path, counted, one_line

IS_SUSPECT = Q(state=State.RETRYING, finished_at__isnull=False)
MOST_DEATHS_ALONE = 3
# In a row's counters: its process was killed, and its rules are yet to see.
TIMED_OUT = "timed_out"
_LOST: dict[str, Any] = {
    "error_class": class_path(WorkerCrashed),
    "error_message": "Its worker process died or froze. It will be run again alone, with no "
    "attempt used.",
}
_CUT_SHORT: dict[str, Any] = {
    **_LOST,
    "error_message": "Its consumer did not see it through. It is sent again, with no attempt used.",
}


def _crashed_too_often() -> WorkerCrashed:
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


def recover(worker_exit: WorkerExit) -> bool:
    held = held_by(worker_exit.worker)
    if not held:
        return True
    involved = worker_exit.involved(held)
    with locked(JobRecord, held, Q(worker=worker_exit.worker)) as rows:
        count = rows.count()
        for pk, counters in rows.filter(pk__in=worker_exit.timed_out).values_list("pk", "counters"):
            marked = {**json.loads(counters or "{}"), TIMED_OUT: True}
            rows.filter(pk=pk).update(counters=json.dumps(marked), deaths=0)
        _suspect(rows.filter(has_key_in(involved - worker_exit.timed_out)), len(involved) == 1)
        put_back(rows)
        given_up = _give_up(rows)
    report_put_back(count)
    _report_given_up(given_up)
    return count == len(held)


def report_put_back(count: int) -> None:
    if count:
        logger.warning("Put back %s of a worker process that is gone.", counted(count, "job"))


def adopt(payload: Payload, has_timed_out: bool, was_alone: bool) -> None:
    """Make a suspect of a job that came from a broker, and has no row."""
    counters = {"exception_executions": payload["exception_executions"], TIMED_OUT: has_timed_out}
    changes = {
        "state": State.RETRYING,
        "finished_at": clock.now(),
        "worker": None,
        "counters": json.dumps(counters),
        "deaths": int(was_alone and not has_timed_out),
    }
    adoption.store(payload, Receipt(changes if has_timed_out else changes | _LOST))


def row_open_to(payload: Payload) -> QuerySet:
    """A row that this very message has started counts too, since its consumer may have died."""
    has_it = Q(state=State.RUNNING, worker=JobRecord.ELSEWHERE, delivery=payload[HAS_RECORD])
    row = JobRecord.objects.filter(job_id=receipts.as_uuid(payload["job_id"]))
    return row.filter(unplanned(Q(state=State.QUEUED) | has_it), executions=payload["executions"])


def excuse_death_elsewhere(payload: Payload) -> None:
    """A stop has killed its process, which is no fault of the job's."""
    if payload.get(HAS_RECORD):
        row_open_to(payload).update(state=State.QUEUED, started_at=None)


def count_death_elsewhere(payload: Payload) -> None:
    """Queue a job again that a consumer other than our worker has taken, and has not ended."""
    again = {"state": State.QUEUED, "worker": None}
    counters = json.dumps({"exception_executions": payload["exception_executions"]})
    if not payload.get(HAS_RECORD):
        # It may only have been fetched ahead, so deaths count from here on.
        first = Receipt({**again, "counters": counters, "deaths": 0})
        adoption.store(payload, first)
        return
    sent = row_open_to(payload).filter(worker__lte=JobRecord.ELSEWHERE)
    with job_transaction():
        one_more = Coalesce(F("deaths"), 0) + 1
        sent.filter(unplanned(Q(state=State.RUNNING))).update(deaths=one_more, **_CUT_SHORT)
        given_up = _give_up(sent)
        sent.update(**again)
    _report_given_up(given_up)


def verdict_on(job_id: str, deaths: int | None, counters: str) -> BaseException | None:
    """The error that a job's last run ended with, if its process did not live to say so."""
    if deaths is None:
        return None
    with suppress(db.Error):  # Failing that, it is cancelled when it is next seen.
        if str(receipts.as_uuid(job_id)) in with_a_second_try(instructions.read).cancelled:
            return JobCancelled()
    if counters and json.loads(counters).get(TIMED_OUT):
        return JobTimeout("The job went on past its timeout, so its process was killed.")
    return _crashed_too_often() if deaths == MOST_DEATHS_ALONE else None


def put_back(rows: QuerySet) -> None:
    """They keep their place in the queue."""
    free = {"worker": None, "started_at": None}
    rows.filter(deaths=None).update(state=State.QUEUED, **free)
    rows.exclude(deaths=None).update(state=State.RETRYING, finished_at=clock.now(), **free)
    notices.announce(job_connection())


def suspects_for(patterns: Sequence[QueuePattern]) -> QuerySet:
    """One that was cancelled has only its handlers left, so it does not wait for a paused queue."""
    # Given the bare column, SQLite would take its index, and read every job that awaits a retry.
    suspects = JobRecord.objects.filter(IS_SUSPECT).annotate(queue=Trim("queue_name"))
    names = suspects.values_list("queue", flat=True).distinct()
    if not (served := [name for name in names if any(each.matches(name) for each in patterns)]):
        return suspects.none()
    paused, cancelled = instructions.read()
    open_queues = [name for name in served if not is_among(name, paused)]
    return suspects.filter(Q(queue__in=open_queues) | Q(job_id__in=cancelled), queue__in=served)


def _suspect(rows: QuerySet, was_alone: bool) -> None:
    deaths = Coalesce(F("deaths"), 0) + int(was_alone)
    rows.update(deaths=deaths, **_LOST)


def _give_up(rows: QuerySet) -> Collection[tuple[str, str]]:
    """The process that was to fail such a job, and run its callbacks, died too."""
    rows = rows.filter(deaths__gt=MOST_DEATHS_ALONE)
    names = list(rows.values_list("job_class", "job_id"))
    rows.update(
        state=State.FAILED,
        executions=F("executions") + 1,
        error_message=str(_crashed_too_often()),
        finished_at=clock.now(),
        worker=None,
        deaths=None,
    )
    hooks.flow.note_given_up([job_id for _, job_id in names], State.FAILED)
    return names


def _report_given_up(names: Collection[tuple[str, str]]) -> None:
    for name, job_id in names:
        logger.error("Failed %s %s: even loading it kills its process.", one_line(name), job_id)
