"""Retry and discard. Each is a compare-and-set on the state, and neither reads a payload."""
from typing import Callable

from django.db.models import Exists, OuterRef, Q, QuerySet

from django_activejob.adapters.database import notices
from django_activejob.core import clock
from django_activejob.core.events import logger
from django_activejob.models import Attempt, JobRecord, State
from django_activejob.models.base import job_connection, job_transaction
from django_activejob.text import counted, one_line

_WAITING = (State.SCHEDULED, State.RETRYING)
_ENDED = (State.FAILED, State.DISCARDED)
RETRYABLE = (*_WAITING, *_ENDED)
DISCARDABLE = (*_WAITING, State.QUEUED, State.BLOCKED, State.FAILED)
# We cannot tell if a broker's own consumer has died, and taken the job's message with it.
_RUNS_ELSEWHERE = Q(state=State.RUNNING, worker=JobRecord.ELSEWHERE)

ROWS_PER_STEP = 500


def can_retry(record: JobRecord) -> bool:
    return record.state in RETRYABLE


def can_discard(record: JobRecord) -> bool:
    return record.state in DISCARDABLE or record.worker == JobRecord.ELSEWHERE


def latest_failure() -> int:
    """A mark of this moment that no clock can put wrong, to give to ``retry`` later."""
    return Attempt.objects.order_by("-pk").values_list("pk", flat=True).first() or 0


def retry(records: QuerySet, by: str, seen_up_to: int | None = None) -> int:
    """Queue the jobs now, and return how many that was. One that had ended gets fresh attempts.

    A job that has failed again since ``seen_up_to`` is left alone: two clicks give one run.
    """
    mark = latest_failure() if seen_up_to is None else seen_up_to
    records = records.filter(~Exists(Attempt.objects.filter(record=OuterRef("pk"), pk__gt=mark)))

    def queue(batch: QuerySet) -> int:
        now = {
            "state": State.QUEUED,
            "scheduled_at": clock.now(),
            "finished_at": None,
            "deaths": None,
        }
        with job_transaction():
            early = batch.filter(state__in=_WAITING).update(**now)
            again = batch.filter(state__in=_ENDED).update(**now, counters="")
        notices.announce(job_connection())
        return early + again

    return _in_steps(records, Q(state__in=RETRYABLE), queue, f"{by} retried")


def discard(records: QuerySet, by: str) -> int:
    """Keep the jobs from running, and return how many that was. They can still be retried."""

    def drop(batch: QuerySet) -> int:
        return batch.update(state=State.DISCARDED, finished_at=clock.now(), worker=None)

    # The message that is on its way may not look at the row.
    records = records.exclude(worker=JobRecord.UNSENT, leased_until__gt=clock.now())
    return _in_steps(records, Q(state__in=DISCARDABLE) | _RUNS_ELSEWHERE, drop, f"{by} discarded")


def _in_steps(
    records: QuerySet, is_eligible: Q, change: Callable[[QuerySet], int], deed: str
) -> int:
    """Short transactions, in key order, so that a job which fails again is not met twice."""
    eligible = records.filter(is_eligible).order_by("pk")
    changed = last = 0
    while pks := list(eligible.filter(pk__gt=last).values_list("pk", flat=True)[:ROWS_PER_STEP]):
        changed += change(eligible.filter(pk__in=pks).order_by())
        last = pks[-1]
    if changed:
        logger.info("%s %s.", one_line(deed), counted(changed, "job"))
    return changed
