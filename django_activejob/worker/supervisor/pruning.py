"""Delete old jobs, counts and reports."""
from functools import reduce
from operator import or_

from django.db import IntegrityError
from django.db.models import Q

from django_activejob import conf
from django_activejob.batching import MOST_PARAMETERS
from django_activejob.core import clock
from django_activejob.core.events import logger
from django_activejob.models import JobRecord, RunCount, RunReport, State
from django_activejob.models.locking import along_index, locked
from django_activejob.models.run_count import ALL_SERIES
from django_activejob.models.worker_record import DatabaseClock

PRUNE_EVERY = 60
ROWS_PER_PRUNE = 500
_KEPT_FOR = {State.FINISHED: "KEEP_FINISHED", State.DISCARDED: "KEEP_DISCARDED"}


class Pruner:
    """Deletes old finished and discarded jobs. A failed job waits for a person, however long."""

    def __init__(self) -> None:
        # Where the last pass ended, since the rows before that may still be there for vacuum.
        self._reached: dict[State, Q] = {}

    def prune(self) -> bool:
        """One pass. Returns true if there may be more."""
        if not self._reached:
            _forget_old_counts_and_reports()
        for state, option in _KEPT_FOR.items():
            is_old = Q(state=state, finished_at__lt=clock.now() - conf.get(option))
            oldest = JobRecord.objects.filter(is_old, self._reached.pop(state, Q()))
            first = oldest.order_by("finished_at").values_list("pk")[:ROWS_PER_PRUNE]
            if pks := [pk for [pk] in along_index(first)]:
                last = JobRecord.objects.filter(pk=pks[-1]).values_list("finished_at", flat=True)
                reached = last.first()
                if _delete(pks, is_old) and len(pks) == ROWS_PER_PRUNE:
                    self._reached[state] = Q(finished_at__gte=reached) if reached else Q()
        return bool(self._reached)


def _forget_old_counts_and_reports() -> None:
    now = clock.now().timestamp()
    is_old = reduce(or_, (Q(series=s.id, start__lt=now - s.kept_for) for s in ALL_SERIES))
    for model, condition in [(RunCount, is_old), (RunReport, Q(expires__lt=DatabaseClock()))]:
        old = model.objects.filter(condition).values_list("pk", flat=True)
        if pks := list(old[:MOST_PARAMETERS]):
            with locked(model, pks, condition) as rows:
                rows.delete()


def _delete(pks: list[int], is_old: Q) -> bool:
    try:
        with locked(JobRecord, pks, is_old) as rows:  # One that someone has just retried is spared.
            return rows.only("pk").delete()[0] > 0
    except IntegrityError:
        logger.warning("Cannot delete old jobs: a foreign key protects them. Use SET_NULL on it.")
        return False
