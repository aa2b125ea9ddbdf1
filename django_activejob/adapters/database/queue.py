"""The database's side of the worker: fetch, run, acknowledge and release."""
import json
import uuid
from datetime import timedelta
from typing import Any, Collection, NamedTuple, Sequence

from django_activejob.adapters import delivery, receipts
from django_activejob.adapters.connections import ThreadConnections
from django_activejob.adapters.database import claiming
from django_activejob.adapters.database.adapter import DatabaseAdapter
from django_activejob.adapters.database.claiming import Claim
from django_activejob.adapters.dispatching import queue_due_jobs
from django_activejob.adapters.receipts import Hold, Receipt, receipt_for
from django_activejob.core import clock, events, payloads, receiving
from django_activejob.core.adapter_lookup import get_adapter
from django_activejob.core.calling import call
from django_activejob.core.job import ApplicationJob
from django_activejob.core.outcome import Outcome, State
from django_activejob.core.queues import QueuePattern
from django_activejob.models import JobRecord
from django_activejob.models.base import job_transaction

SEND_AGAIN_AFTER = timedelta(seconds=5)


class Done(NamedTuple):
    """What is left to write for a claim. No receipt means a plain success."""

    hold: Hold
    receipt: Receipt | None


class DatabaseQueue:
    """One worker process's view of the queue. Only ``run`` is called from the jobs' threads."""

    def __init__(self, patterns: Sequence[QueuePattern], worker: int) -> None:
        self._patterns = patterns
        self._worker = worker

    def fetch(self, limit: int) -> list[Claim]:
        return claiming.claim(self._patterns, limit, self._worker)

    def catch_up(self) -> None:
        queue_due_jobs()

    def run(self, claim: Claim, connections: ThreadConnections) -> Done | None:
        hold = Hold(claim.pk, self._worker, claim.executions)
        job = receiving.receive(claim.payload, _fields_of(claim))
        try:
            if job._load_error is None and not _runs_here(adapter := get_adapter(type(job))):
                return Done(hold, _send_to(adapter, job, hold))
            outcome = delivery.run(job, delivery.store_through(hold), connections)
        except BaseException as error:  # A bad adapter, say. The job's own errors are outcomes.
            outcome = Outcome(job, State.FAILED, error=error)
        if outcome is None:
            return None
        return Done(hold, None if delivery.is_plain_finish(outcome) else receipt_for(outcome))

    def acknowledge(self, batch: Sequence[Done]) -> None:
        with job_transaction():
            if plain := [hold.pk for hold, receipt in batch if receipt is None]:
                receipts.store_plain_finishes(plain, self._worker)
            receipts.store([(hold, receipt) for hold, receipt in batch if receipt is not None])

    def release(self, keep: Collection[Claim]) -> None:
        """Put back all else that this worker holds, even if it never heard that it does."""
        held = JobRecord.objects.filter(state=State.RUNNING, worker=self._worker)
        held.exclude(pk__in=[claim.pk for claim in keep]).update(
            state=State.QUEUED, worker=None, started_at=None
        )


def _fields_of(claim: Claim) -> dict[str, Any]:
    """The columns outrank the payload, which is as it was enqueued."""
    job_id = claim.job_id if isinstance(claim.job_id, uuid.UUID) else uuid.UUID(claim.job_id)
    return {
        "job_id": str(job_id),
        "queue_name": claim.queue_name,
        "priority": claim.priority,
        "executions": claim.executions,
        "exception_executions": {},
        "unreadable_since": None,
        **(json.loads(claim.counters) if claim.counters else {}),
    }


def _runs_here(adapter: object) -> bool:
    return isinstance(adapter, DatabaseAdapter) or getattr(adapter, "runs_in_caller", False)


def _send_to(adapter: Any, job: ApplicationJob, hold: Hold) -> Receipt:
    """A row names no adapter: its class does, now that it is due. The claim is the lease."""
    payloads.of(job)[delivery.RECORD_KEY] = hold.pk
    job.scheduled_at = None
    try:
        call(adapter.enqueue, job)
    except Exception as error:
        retry_at = clock.now() + SEND_AGAIN_AFTER
        outcome = Outcome(job, State.RETRYING, error=error, retry_at=retry_at, postponed=True)
        events.ended(outcome)
        return receipt_for(outcome)
    return Receipt({"state": State.QUEUED, "worker": JobRecord.ELSEWHERE})
