"""Retry, resend and discard. Each is a compare-and-set on the row, and none reads a payload."""
import time
from collections import defaultdict
from datetime import datetime, timezone
from typing import Any, Callable, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet

from django_activejob.adapters.database import notices
from django_activejob.adapters.monitoring import instructions
from django_activejob.batching import MOST_PARAMETERS, chunks
from django_activejob.core import clock, hooks
from django_activejob.core.events import logger
from django_activejob.models import Attempt, JobRecord, State
from django_activejob.models.base import job_connection
from django_activejob.models.locking import queue_transaction, unplanned
from django_activejob.text import counted, one_line

_WAITING = (State.SCHEDULED, State.RETRYING)
_ENDED = (State.FAILED, State.DISCARDED)
RETRYABLE = (*_WAITING, *_ENDED)
DISCARDABLE = (*_WAITING, State.QUEUED, State.BLOCKED, State.FAILED)
IS_IN_A_BROKER = Q(state=State.QUEUED, worker=JobRecord.ELSEWHERE)
# We cannot tell if a broker's own consumer has died, and taken the job's message with it.
_RUNS_ELSEWHERE = Q(state=State.RUNNING, worker=JobRecord.ELSEWHERE)

# Told how many more jobs have been dealt with.
Progress = Callable[[int], object]


class Mark(NamedTuple):
    """The moment at which a person looked, mainly in keys, which no clock can put wrong."""

    last_job: int
    last_attempt: int
    microseconds: int

    @classmethod
    def now(cls) -> "Mark":
        keys = (model.objects.order_by("-pk").values_list("pk") for model in (JobRecord, Attempt))
        last_job, last_attempt = ((each.first() or [0])[0] for each in keys)
        return cls(last_job, last_attempt, time.time_ns() // 1000)


def can_retry(record: JobRecord) -> bool:
    return record.state in RETRYABLE


def can_discard(record: JobRecord) -> bool:
    return record.state in DISCARDABLE or record.worker == JobRecord.ELSEWHERE


def retry(
    records: QuerySet, by: str, seen: Mark | None = None, progress: Progress | None = None
) -> int:
    """Queue the jobs now, and return how many that was. One that had ended gets fresh attempts.

    A job that has come, or has run again, since it was ``seen`` is left alone: two clicks give
    one run.
    """
    seen = seen or Mark.now()
    instructions.settle_cancellations()  # Or one that has done its work would stop the new run.
    later = Attempt.objects.filter(record=OuterRef("pk"), pk__gt=seen.last_attempt)
    eligible = records.filter(~Exists(later), state__in=RETRYABLE, pk__lte=seen.last_job)
    # A run that ends in retry_job() has not failed, so it leaves no attempt.
    then = datetime.fromtimestamp(seen.microseconds / 10**6, timezone.utc)
    eligible = eligible.exclude(state=State.RETRYING, error_class="", started_at__gt=then)

    def queue(rows: QuerySet, job_ids: list[str], state: str) -> None:
        changes: dict[str, Any] = {"counters": ""} if state in _ENDED else {}
        notices.announce(job_connection())
        rows.update(
            state=State.QUEUED, scheduled_at=clock.now(), finished_at=None, deaths=None, **changes
        )
        hooks.flow.note_queued(job_ids)

    return _in_steps(eligible, Q(), queue, f"{by} retried", progress)


def resend(
    records: QuerySet, by: str, seen: Mark | None = None, progress: Progress | None = None
) -> int:
    """For queued jobs whose broker has lost them. If it has not, only one message starts each."""

    def take_back(rows: QuerySet, job_ids: list[str], state: str) -> None:
        notices.announce(job_connection())
        rows.update(worker=None)

    return _in_steps(
        records.filter(IS_IN_A_BROKER), IS_IN_A_BROKER, take_back, f"{by} resent", progress
    )


def discard(
    records: QuerySet, by: str, seen: Mark | None = None, progress: Progress | None = None
) -> int:
    """Keep the jobs from running, and return how many that was. They can still be retried."""
    may_go = Q(state__in=DISCARDABLE) | _RUNS_ELSEWHERE
    eligible = records.filter(may_go, pk__lte=(seen or Mark.now()).last_job)

    def drop(rows: QuerySet, job_ids: list[str], state: str) -> None:
        rows.update(state=State.DISCARDED, finished_at=clock.now(), worker=None)
        hooks.flow.note_given_up(job_ids, State.DISCARDED)

    is_free = may_go & ~JobRecord.is_being_sent()
    return _in_steps(eligible, is_free, drop, f"{by} discarded", progress)


def _in_steps(
    records: QuerySet,
    still: Q,
    change: Callable[[QuerySet, list[str], str], None],
    deed: str,
    progress: Progress | None,
) -> int:
    """In short transactions, each of which changes only rows that have not moved on meanwhile."""
    alike = defaultdict(list)
    for pk, *version in records.order_by().values_list("pk", "state", "executions"):
        alike[tuple(version)].append(pk)
    changed = 0
    # The blocked go first, or discarding the others would let them start.
    for (state, executions), pks in sorted(alike.items(), key=lambda e: e[0][0] != State.BLOCKED):
        states = [state, State.QUEUED] if state == State.BLOCKED else [state]
        is_unchanged = unplanned(Q(state__in=states, executions=executions) & still)
        for batch in chunks(sorted(pks), MOST_PARAMETERS):
            with queue_transaction():
                rows = JobRecord.objects.filter(is_unchanged, pk__in=batch).select_for_update()
                if found := dict(rows.values_list("pk", "job_id")):
                    change(
                        JobRecord.objects.filter(pk__in=found), [*map(str, found.values())], state
                    )
                    changed += len(found)
            if progress:
                progress(len(batch))
    if changed:
        logger.info("%s %s.", one_line(deed), counted(changed, "job"))
    return changed
