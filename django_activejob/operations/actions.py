"""Retry and discard. Each is a compare-and-set on the row, and neither reads a payload."""
from collections import defaultdict
from typing import Any, Callable, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet

from django_activejob.adapters import instructions
from django_activejob.adapters.database import notices
from django_activejob.batching import MOST_PARAMETERS, batches
from django_activejob.core import clock
from django_activejob.core.events import logger
from django_activejob.models import Attempt, JobRecord, State
from django_activejob.models.base import job_connection, job_transaction
from django_activejob.models.locking import unplanned
from django_activejob.text import counted, one_line

_WAITING = (State.SCHEDULED, State.RETRYING)
_ENDED = (State.FAILED, State.DISCARDED)
RETRYABLE = (*_WAITING, *_ENDED)
DISCARDABLE = (*_WAITING, State.QUEUED, State.BLOCKED, State.FAILED)
# We cannot tell if a broker's own consumer has died, and taken the job's message with it.
_RUNS_ELSEWHERE = Q(state=State.RUNNING, worker=JobRecord.ELSEWHERE)

# Told how many more jobs have been dealt with.
Progress = Callable[[int], object]


class Mark(NamedTuple):
    """The moment at which a person looked, in keys, so that no clock can put it wrong."""

    last_job: int
    last_attempt: int

    @classmethod
    def now(cls) -> "Mark":
        keys = (model.objects.order_by("-pk").values_list("pk") for model in (JobRecord, Attempt))
        return cls(*((each.first() or [0])[0] for each in keys))


def can_retry(record: JobRecord) -> bool:
    return record.state in RETRYABLE


def can_discard(record: JobRecord) -> bool:
    return record.state in DISCARDABLE or record.worker == JobRecord.ELSEWHERE


def retry(
    records: QuerySet, by: str, seen: Mark | None = None, progress: Progress | None = None
) -> int:
    """Queue the jobs now, and return how many that was. One that had ended gets fresh attempts.

    A job that has come, or has failed again, since it was ``seen`` is left alone: two clicks give
    one run.
    """
    seen = seen or Mark.now()
    instructions.settle_cancellations()  # Or one that has done its work would stop the new run.
    later = Attempt.objects.filter(record=OuterRef("pk"), pk__gt=seen.last_attempt)
    eligible = records.filter(~Exists(later), state__in=RETRYABLE, pk__lte=seen.last_job)

    def queue(rows: QuerySet, state: str) -> int:
        changes: dict[str, Any] = {"counters": ""} if state in _ENDED else {}
        notices.announce(job_connection())
        return rows.update(
            state=State.QUEUED, scheduled_at=clock.now(), finished_at=None, deaths=None, **changes
        )

    return _in_steps(eligible, queue, f"{by} retried", progress)


def discard(
    records: QuerySet, by: str, seen: Mark | None = None, progress: Progress | None = None
) -> int:
    """Keep the jobs from running, and return how many that was. They can still be retried."""
    may_go = Q(state__in=DISCARDABLE) | _RUNS_ELSEWHERE
    eligible = records.filter(may_go, pk__lte=(seen or Mark.now()).last_job)

    def drop(rows: QuerySet, state: str) -> int:
        # The message that is on its way may not look at the row.
        is_being_sent = Q(worker=JobRecord.UNSENT, leased_until__gt=clock.now())
        free = rows.filter(unplanned(may_go & ~is_being_sent))
        return free.update(state=State.DISCARDED, finished_at=clock.now(), worker=None)

    return _in_steps(eligible, drop, f"{by} discarded", progress)


def _in_steps(
    records: QuerySet, change: Callable[[QuerySet, str], int], deed: str, progress: Progress | None
) -> int:
    """In short transactions, each of which changes only rows that have not moved on meanwhile."""
    alike = defaultdict(list)
    for pk, *version in records.order_by().values_list("pk", "state", "executions"):
        alike[tuple(version)].append(pk)
    changed = 0
    for (state, executions), pks in alike.items():
        is_unchanged = unplanned(Q(state=state, executions=executions))
        for batch in batches(sorted(pks), lambda pk: 0, MOST_PARAMETERS):
            with job_transaction():
                changed += change(JobRecord.objects.filter(is_unchanged, pk__in=batch), state)
            if progress:
                progress(len(batch))
    if changed:
        logger.info("%s %s.", one_line(deed), counted(changed, "job"))
    return changed
