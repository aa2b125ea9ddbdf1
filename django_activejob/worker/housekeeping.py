"""The supervisor's chores in the job table."""
from django.db import IntegrityError
from django.db.models import Q

from django_activejob import conf
from django_activejob.core import clock
from django_activejob.core.events import logger
from django_activejob.models import JobRecord, State
from django_activejob.models.locking import along_index, locked

PRUNE_EVERY = 60
ROWS_PER_PRUNE = 500


def prune() -> bool:
    """Delete old finished and discarded jobs. A failed job waits for a person, however long."""
    has_more = False
    for state, option in [(State.FINISHED, "KEEP_FINISHED"), (State.DISCARDED, "KEEP_DISCARDED")]:
        is_old = Q(state=state, finished_at__lt=clock.now() - conf.get(option))
        oldest = JobRecord.objects.filter(is_old).order_by("finished_at")
        if pks := [pk for [pk] in along_index(oldest.values_list("pk")[:ROWS_PER_PRUNE])]:
            has_more |= _delete(pks, is_old) and len(pks) == ROWS_PER_PRUNE
    return has_more


def _delete(pks: list[int], is_old: Q) -> bool:
    try:
        with locked(JobRecord, pks, is_old) as rows:  # One that someone has just retried is spared.
            return rows.only("pk").delete()[0] > 0
    except IntegrityError:
        logger.warning("Cannot delete old jobs: a foreign key protects them. Use SET_NULL on it.")
        return False
