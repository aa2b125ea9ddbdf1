"""The database's side of the worker: fetch, run, acknowledge and release."""
import json
import uuid
from datetime import timedelta
from typing import Any, Collection, NamedTuple, Sequence

from django import db

from django_activejob.adapters import delivery, receipts
from django_activejob.adapters.database import claiming, recovery
from django_activejob.adapters.database.adapter import DatabaseAdapter
from django_activejob.adapters.database.claiming import Claim
from django_activejob.adapters.delivery import Runner
from django_activejob.adapters.dispatching import queue_due_jobs
from django_activejob.adapters.receipts import Hold, Receipt, receipt_for
from django_activejob.core import clock, events, payloads, receiving
from django_activejob.core.adapter_lookup import get_adapter
from django_activejob.core.calling import call
from django_activejob.core.job import ApplicationJob
from django_activejob.core.outcome import Outcome, State
from django_activejob.core.queues import QueuePattern
from django_activejob.errors import JobTimeout
from django_activejob.models import JobRecord
from django_activejob.models.locking import queue_transaction

SEND_AGAIN_AFTER = timedelta(seconds=5)


class Done(NamedTuple):
    """What is left to write for a claim. No receipt means a plain success."""

    hold: Hold
    receipt: Receipt | None


class DatabaseQueue:
    """Its usual writes are single statements, since a job that holds the GIL can freeze this
    process at any moment, and a transaction would then keep its locks."""

    def __init__(self, patterns: Sequence[QueuePattern], worker: int) -> None:
        self._patterns = patterns
        self._worker = worker

    def fetch(self, limit: int) -> list[Claim]:
        return claiming.claim(self._patterns, limit, self._worker)

    def fetch_suspect(self) -> list[Claim]:
        return claiming.claim_suspect(self._patterns, self._worker)

    def catch_up(self) -> bool:
        return queue_due_jobs() > 0

    def run(self, claim: Claim, runner: Runner) -> Done | None:
        hold, fields = Hold(claim.pk, self._worker, claim.executions), _fields_of(claim)
        verdict = _verdict_on(claim, fields.pop(recovery.TIMED_OUT, False))
        job = receiving.receive(claim.payload, fields)
        try:
            return _run(job, verdict, hold, runner)
        except BaseException as error:  # A bad adapter, say. The job's own errors are outcomes.
            return Done(hold, receipt_for(Outcome(job, State.FAILED, error=error)))

    def acknowledge(self, batch: Sequence[Done]) -> None:
        try:
            self._store(batch)
        except db.DataError:
            self._store([Done(hold, receipt and receipt.in_ascii()) for hold, receipt in batch])

    def release(self, keep: Collection[int]) -> None:
        if pks := recovery.held_by(self._worker).difference(keep):
            recovery.put_back(JobRecord.objects.filter(pk__in=pks, worker=self._worker))

    def _store(self, batch: Sequence[Done]) -> None:
        if plain := [hold.pk for hold, receipt in batch if receipt is None]:
            receipts.store_plain_finishes(plain, self._worker)
        if others := [(hold, receipt) for hold, receipt in batch if receipt is not None]:
            with queue_transaction():
                receipts.store(others)


def _run(
    job: ApplicationJob, verdict: BaseException | None, hold: Hold, runner: Runner
) -> Done | None:
    is_readable = job._load_error is None
    if is_readable and verdict:
        return Done(hold, receipt_for(delivery.conclude(job, verdict, runner)))
    if is_readable and not _runs_here(adapter := get_adapter(type(job))):
        return Done(hold, _send_to(adapter, job, hold))
    outcome = delivery.run(job, delivery.store_through(hold), runner)
    if outcome is None:
        return None
    return Done(hold, None if delivery.is_plain_finish(outcome) else receipt_for(outcome))


def _verdict_on(claim: Claim, has_timed_out: bool) -> BaseException | None:
    """The error that the job's last run ended with, if its process did not live to say so."""
    if has_timed_out:
        return JobTimeout("The job went on past its timeout, so its process was killed.")
    if claim.deaths == recovery.MOST_DEATHS_ALONE:
        return recovery.crashed_too_often()
    return None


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
