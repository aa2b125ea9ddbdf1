"""Move rows from waiting to queued: when their time comes, or when their worker is gone."""
from django.db.models import QuerySet

from django_activejob.core import clock
from django_activejob.models import JobRecord, State, WorkerRecord

ROWS_PER_PASS = 900  # Old SQLite takes 999 parameters.


def queue_due_jobs() -> int:
    """Returns how many it found, which is ROWS_PER_PASS when there may be more."""
    due = JobRecord.objects.filter(
        state__in=[State.RETRYING, State.SCHEDULED], finished_at=None, scheduled_at__lte=clock.now()
    )
    # The order is the index's, which keeps a planner from scanning the table.
    in_order = due.order_by("state", "finished_at", "scheduled_at")
    if pks := list(in_order.values_list("pk", flat=True)[:ROWS_PER_PASS]):
        due.filter(pk__in=pks).update(state=State.QUEUED)
    return len(pks)


def queue_abandoned_jobs() -> int:
    """Put back the jobs of workers that have no row any more. A lost run uses no attempt."""
    abandoned: QuerySet = (
        JobRecord.objects.filter(state=State.RUNNING)
        .exclude(worker=JobRecord.ELSEWHERE)
        .exclude(worker__in=WorkerRecord.objects.values("pk"))
    )
    if not abandoned.exists():
        return 0
    # At the back of the line, so that a job which kills its process does not hold up the rest.
    return abandoned.update(
        state=State.QUEUED, worker=None, started_at=None, scheduled_at=clock.now()
    )
