"""The database's side of the worker: fetch, run, acknowledge and release."""
from functools import partial
from typing import Callable, Collection, NamedTuple, Sequence

from django_activejob.adapters import delivery, receipts
from django_activejob.adapters.choice import adapter_of, runs_from_rows
from django_activejob.adapters.database import claiming, recovery
from django_activejob.adapters.database.claiming import Claim
from django_activejob.adapters.delivery import Runner
from django_activejob.adapters.receipts import Hold, Receipt, receipt_for
from django_activejob.core.job import ApplicationJob
from django_activejob.core.outcome import Outcome, State
from django_activejob.core.queues import QueuePattern
from django_activejob.models import JobRecord
from django_activejob.models.locking import queue_transaction

_TO_THE_OUTBOX = Receipt(
    {"state": State.QUEUED, "worker": JobRecord.UNSENT, "started_at": None, "leased_until": None}
)


class Done(NamedTuple):
    """What is left to write for a claim. No receipt means a plain success."""

    hold: Hold
    receipt: Receipt | None


class DatabaseQueue:
    """Its usual writes are single statements, since a job that holds the GIL can freeze this
    process at any moment, and a transaction would then keep its locks."""

    def __init__(self, worker: int) -> None:
        self._worker = worker

    def fetch(self, pattern: QueuePattern, limit: int) -> list[Claim]:
        return claiming.claim(pattern, limit, self._worker)

    def run(self, claim: Claim, runner: Runner) -> Done | None:
        hold, job = Hold(claim.pk, self._worker, claim.executions), claim.job()
        try:
            return _run(job, claim, hold, runner)
        except BaseException as error:  # A bad adapter, say. The job's own errors are outcomes.
            return Done(hold, receipt_for(Outcome(job, State.FAILED, error=error)))

    def acknowledge(self, batch: Sequence[Done]) -> None:
        receipts.in_any_encoding(partial(self._store, batch))

    def flush(self) -> None:
        pass

    def release(self, keep: Collection[int]) -> None:
        if pks := recovery.held_by(self._worker).difference(keep):
            recovery.put_back(JobRecord.objects.filter(pk__in=pks, worker=self._worker))

    def _store(self, batch: Sequence[Done], encoded: Callable[[Receipt], Receipt]) -> None:
        if plain := [hold.pk for hold, receipt in batch if receipt is None]:
            receipts.store_plain_finishes(plain, self._worker)
        if others := [(hold, encoded(receipt)) for hold, receipt in batch if receipt is not None]:
            with queue_transaction():
                receipts.store(others)


def _run(job: ApplicationJob, claim: Claim, hold: Hold, runner: Runner) -> Done | None:
    if not claim.must_run_here and (adapter := adapter_of(job)) is not None:
        if not runs_from_rows(adapter):
            return Done(hold, _TO_THE_OUTBOX)
    verdict = recovery.verdict_on(claim.deaths, claim.counters)
    outcome = delivery.run_unless(verdict, job, delivery.store_through(hold), runner)
    if outcome is None:
        return None
    return Done(hold, None if delivery.is_plain_finish(outcome) else receipt_for(outcome))
