"""Move rows from waiting to queued, when their time comes."""
from django.db.models import Q

from django_activejob.core import clock
from django_activejob.models import JobRecord, State
from django_activejob.models.locking import locked

ROWS_PER_PASS = 900  # Old SQLite takes 999 parameters.


def is_due() -> Q:
    waits = [State.RETRYING, State.SCHEDULED]
    return Q(state__in=waits, finished_at=None, scheduled_at__lte=clock.now())


def queue_due_jobs() -> int:
    """Returns how many it found, which is ROWS_PER_PASS when there may be more."""
    # The order is the index's, which keeps a planner from scanning the table.
    in_order = JobRecord.objects.filter(is_due()).order_by("state", "finished_at", "scheduled_at")
    if pks := list(in_order.values_list("pk", flat=True)[:ROWS_PER_PASS]):
        with locked(JobRecord, pks, is_due()) as rows:
            rows.update(state=State.QUEUED)
    return len(pks)
