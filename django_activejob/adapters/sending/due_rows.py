"""Move rows from waiting to queued when their time comes, and on to their adapter's outbox."""
from typing import Callable, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet

from django_activejob.adapters.choice import adapter_for, adapters_in_use, runs_from_rows
from django_activejob.adapters.database import notices
from django_activejob.adapters.database.queue_heads import queues_with_free_rows
from django_activejob.adapters.database.statements import pending_work_for
from django_activejob.adapters.monitoring import instructions
from django_activejob.batching import MOST_PARAMETERS, chunks
from django_activejob.core import clock, hooks
from django_activejob.core.queues import is_among
from django_activejob.models import JobRecord, State, Tie
from django_activejob.models.base import job_connection
from django_activejob.models.fields import time_for_column
from django_activejob.models.locking import along_index, locked

ROWS_PER_PASS = MOST_PARAMETERS
QUEUES_PER_STATEMENT = MOST_PARAMETERS // 2  # The rest are for the names of classes.

_IS_FREE = Q(state=State.QUEUED, worker=None)

AdapterTest = Callable[[object], bool]


def is_due() -> Q:
    waits = [State.RETRYING, State.SCHEDULED]
    return Q(state__in=waits, finished_at=None, scheduled_at__lte=clock.now())


class PendingWork(NamedTuple):
    """Whether there are any rows that..."""

    are_due: bool
    are_unsent: bool
    may_be_for_a_broker: bool


def pending_work(stays: AdapterTest) -> PendingWork:
    """One statement, which is all that an idle dispatcher needs."""
    connection = job_connection()
    now = time_for_column(clock.now(), connection)
    with connection.cursor() as cursor:
        cursor.execute(pending_work_for(connection.vendor, _has_a_broker(stays)), [now, now])
        retrying, scheduled, unsent, *queued = map(bool, cursor.fetchone())
    return PendingWork(retrying or scheduled, unsent, any(queued))


def queue_due_jobs() -> int:
    """Returns how many it found, which is ROWS_PER_PASS when there may be more."""
    in_order = JobRecord.objects.filter(is_due()).order_by("state", "finished_at", "scheduled_at")
    if pks := [pk for [pk] in along_index(in_order.values_list("pk")[:ROWS_PER_PASS])]:
        instructions.settle_cancellations()  # A job may have failed before it could be stopped.
        with locked(JobRecord, pks, is_due()) as rows:
            rows.update(state=State.QUEUED)
            tied = rows.filter(Exists(Tie.objects.filter(job_id=OuterRef("job_id"))))
            if job_ids := list(tied.values_list("job_id", flat=True)):
                hooks.flow.note_queued(job_ids)
        if any(map(runs_from_rows, adapters_in_use())):
            notices.announce(job_connection())
    return len(pks)


def fill_outbox(stays: AdapterTest = runs_from_rows) -> int:
    """Mark the queued rows that are for a broker. It has to read all rows that no worker holds."""
    if not _has_a_broker(stays):
        return 0
    free = JobRecord.objects.filter(_IS_FREE)
    if not (paused := instructions.read().paused):
        return _mark_as_unsent(free, stays)
    # By name, so that what has piled up is not read.
    others = [name for name in queues_with_free_rows() if not is_among(name, paused)]
    groups = chunks(others, QUEUES_PER_STATEMENT)
    return sum(_mark_as_unsent(free.filter(queue_name__in=names), stays) for names in groups)


def catch_up() -> bool:
    """Whether any due job is yet to reach its queue. It looks in the order in which rows move."""
    unsent = JobRecord.objects.filter(state=State.QUEUED, worker=JobRecord.UNSENT)
    return bool(queue_due_jobs() or hooks.flow.catch_up() or fill_outbox() or unsent.exists())


def _mark_as_unsent(free: QuerySet, stays: AdapterTest) -> int:
    names = free.values_list("job_class", flat=True).distinct()
    if not (leaving := [name for name in names if not stays(adapter_for(name))]):
        return 0
    pks = list(free.filter(job_class__in=leaving).values_list("pk", flat=True)[:ROWS_PER_PASS])
    with locked(JobRecord, pks, _IS_FREE) as rows:
        rows.update(worker=JobRecord.UNSENT, leased_until=None)
    return len(pks)


def _has_a_broker(stays: AdapterTest) -> bool:
    return not all(map(stays, adapters_in_use()))
