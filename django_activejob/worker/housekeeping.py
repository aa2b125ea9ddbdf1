"""The supervisor's recurring chores."""
import time
from dataclasses import dataclass
from typing import Callable

from django_activejob import conf
from django_activejob.adapters import dispatching
from django_activejob.core import clock
from django_activejob.models import JobRecord, State
from django_activejob.models.base import job_transaction

DISPATCH_EVERY = 0.25
PRUNE_EVERY = 60
ROWS_PER_PRUNE = 500


@dataclass
class Chore:
    """``work`` does a bounded piece, and returns true if it should go on at once."""

    work: Callable[[], object]
    interval: float
    due_at: float = 0

    def do_if_due(self) -> None:
        if time.monotonic() >= self.due_at:
            has_more = self.work()
            # Even then a pause, in which other processes can get SQLite's write lock.
            self.due_at = time.monotonic() + (0.01 if has_more else self.interval)


def dispatch() -> bool:
    return dispatching.queue_due_jobs() == dispatching.ROWS_PER_PASS


def prune() -> bool:
    """Delete old finished and discarded jobs. A failed job waits for a person, however long."""
    has_more = False
    for state, option in [(State.FINISHED, "KEEP_FINISHED"), (State.DISCARDED, "KEEP_DISCARDED")]:
        old = JobRecord.objects.filter(state=state, finished_at__lt=clock.now() - conf.get(option))
        if pks := list(old.order_by("finished_at").values_list("pk", flat=True)[:ROWS_PER_PRUNE]):
            with job_transaction():  # Locked, so that one which someone just retried is spared.
                locked = old.filter(pk__in=pks).select_for_update().values_list("pk", flat=True)
                JobRecord.objects.filter(pk__in=list(locked)).only("pk").delete()
        has_more |= len(pks) == ROWS_PER_PRUNE
    return has_more
