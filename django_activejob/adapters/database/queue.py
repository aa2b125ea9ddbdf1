"""The database's side of the worker: fetch, run, acknowledge and release."""
from functools import cached_property, lru_cache, partial
from typing import Callable, Collection, Sequence

from django_activejob.adapters.choice import adapter_of, runs_from_rows
from django_activejob.adapters.database import claiming, notices, recovery
from django_activejob.adapters.database.claiming import Claim
from django_activejob.adapters.database.queue_heads import Heads
from django_activejob.adapters.fetching.protocols import Notices
from django_activejob.adapters.monitoring.instructions import NONE_PAUSED, Paused
from django_activejob.adapters.running import delivery
from django_activejob.adapters.running.delivery import Runner
from django_activejob.adapters.storing import receipts
from django_activejob.adapters.storing.receipts import Hold, Receipt, receipt_for
from django_activejob.core import clock
from django_activejob.core.job import ApplicationJob
from django_activejob.core.outcome import Outcome, State
from django_activejob.core.queues import QueuePattern
from django_activejob.models import JobRecord
from django_activejob.models.locking import has_key_in, queue_transaction

_TO_THE_OUTBOX = Receipt(
    {"state": State.QUEUED, "worker": JobRecord.UNSENT, "started_at": None, "leased_until": None}
)

# A claim, and what is left to write for it. No receipt means a plain success.
Done = tuple[Claim, Receipt | None]


class DatabaseQueue:
    """Its usual writes are single statements, since a job that holds the GIL can freeze this
    process at any moment, and a transaction would then keep its locks."""

    def __init__(self, worker: int) -> None:
        self._worker = worker
        self._heads_of = lru_cache(Heads)

    @cached_property
    def notices(self) -> Notices:
        return notices.for_this_database()

    def fetch(self, pattern: QueuePattern, limit: int, paused: Paused = NONE_PAUSED) -> list[Claim]:
        return claiming.claim(self._heads_of(pattern, paused), limit, self._worker)

    def run(self, claim: Claim, runner: Runner) -> Done | None:
        job = claim.job()
        try:
            return self._run(job, claim, runner)
        except BaseException as error:  # A bad adapter, say. The job's own errors are outcomes.
            return claim, receipt_for(Outcome(job, State.FAILED, error=error))

    def acknowledge(self, batch: Sequence[Done]) -> None:
        receipts.in_any_encoding(partial(self._store, batch))

    def flush(self) -> None:
        pass

    def release(self, keep: Collection[int]) -> None:
        if pks := recovery.held_by(self._worker).difference(keep):
            self._heads_of.cache_clear()  # They go back to where the heads have passed.
            recovery.put_back(JobRecord.objects.filter(has_key_in(pks), worker=self._worker))

    def _run(self, job: ApplicationJob, claim: Claim, runner: Runner) -> Done | None:
        adapter = None if claim.must_run_here else adapter_of(job)
        if adapter is not None and not runs_from_rows(adapter):
            return claim, _TO_THE_OUTBOX
        verdict = recovery.verdict_on(job.job_id, claim.deaths, claim.counters)
        outcome = delivery.run_unless(verdict, job, partial(self._store_one, claim), runner)
        if outcome is None:
            return None
        if delivery.is_plain_finish(outcome) and not job._forgets_arguments:
            return claim, None
        receipt = receipt_for(outcome)
        if outcome.state is State.BLOCKED and claim.deaths is not None:
            receipt.changes["finished_at"] = clock.now()  # It is still to be run alone.
        return claim, receipt

    def _store_one(self, claim: Claim, receipt: Receipt) -> bool:
        return receipts.store_through(self._hold_on(claim), receipt)

    def _store(self, batch: Sequence[Done], encoded: Callable[[Receipt], Receipt]) -> None:
        if plain := [claim.pk for claim, receipt in batch if receipt is None]:
            receipts.store_plain_finishes(plain, self._worker)
        if others := [(self._hold_on(claim), encoded(each)) for claim, each in batch if each]:
            with queue_transaction():
                receipts.store(others)

    def _hold_on(self, claim: Claim) -> Hold:
        return Hold(claim.pk, self._worker, claim.executions)
