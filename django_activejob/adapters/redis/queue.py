"""One worker process's side of a broker's lists: fetch, run, acknowledge and release."""
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Callable, Collection, NamedTuple, Sequence

from django_activejob.adapters import delivery, receipts
from django_activejob.adapters.database import claiming
from django_activejob.adapters.database.queue import DatabaseQueue, Done
from django_activejob.adapters.delivery import Runner
from django_activejob.adapters.receipts import Receipt, receipt_for
from django_activejob.adapters.redis.holding import Entry
from django_activejob.core import receiving
from django_activejob.core.events import logger
from django_activejob.core.outcome import Outcome, State
from django_activejob.core.payloads import HAS_RECORD, Payload
from django_activejob.core.queues import QueuePattern
from django_activejob.errors import BrokerUnavailable
from django_activejob.models.locking import queue_transaction
from django_activejob.text import counted

if TYPE_CHECKING:
    from django_activejob.adapters.redis.source import RedisSource

# In the payload that stands for an entry which no row could hold. The broker keeps the entry.
TOO_LARGE = "too_large"


class Delivery(NamedTuple):
    ticket: int
    entry: Entry
    payload: Payload | None


class Ended(NamedTuple):
    """What is left to write for a delivery. No receipt means nothing."""

    ticket: int
    payload: Payload | None = None
    receipt: Receipt | None = None


class RedisQueue:
    """A job that has a row is claimed there and let go here, so only one place holds it."""

    def __init__(self, source: "RedisSource", worker: int) -> None:
        self._source, self._holdings, self._worker = source, source.holdings, worker
        self._rows = DatabaseQueue(worker)
        self._turn = 0
        # What Redis is yet to be told.
        self._finished: list[int] = []
        self._buried: list[int] = []
        self._runs = self._failures = 0

    def fetch(self, pattern: QueuePattern, limit: int) -> list[Delivery | claiming.Claim]:
        while queues := self._source.served(pattern):
            self._turn = (self._turn + 1) % len(queues)
            in_turn = [*queues[self._turn :], *queues[: self._turn]]
            if not (entries := self._holdings.take(self._worker, in_turn, limit)):
                break
            if claims := self._claims_for(entries):
                return claims
        return []

    def run(self, claim: Delivery | claiming.Claim, runner: Runner) -> Ended | Done | None:
        if not isinstance(claim, Delivery):
            return self._rows.run(claim, runner)
        if claim.payload is None:
            return Ended(claim.ticket) if self._source.run_native(claim.entry, runner) else None
        # The run changes its own copy.
        job = receiving.from_payload(dict(claim.payload))
        try:
            outcome = delivery.run(job, partial(receipts.store_in_new_row, claim.payload), runner)
            if outcome is None or delivery.is_plain_finish(outcome):
                return Ended(claim.ticket)
            return Ended(claim.ticket, claim.payload, receipt_for(outcome))
        except BaseException as error:  # The job's own errors are outcomes.
            failure = Outcome(job, State.FAILED, error=error)
            return Ended(claim.ticket, claim.payload, receipt_for(failure))

    def acknowledge(self, batch: Sequence[Ended | Done]) -> None:
        """Rows come first, so that a crash in between can only repeat a job."""
        deliveries = [each for each in batch if isinstance(each, Ended)]
        self._rows.acknowledge([each for each in batch if isinstance(each, Done)])
        receipts.in_any_encoding(partial(_store, deliveries))
        for ticket, payload, _ in deliveries:
            (self._buried if payload and TOO_LARGE in payload else self._finished).append(ticket)
        self._runs += len(batch)
        states = [each.receipt.changes["state"] for each in batch if each.receipt]
        self._failures += states.count(State.FAILED)

    def flush(self) -> None:
        self._holdings.finish(self._worker, self._finished)
        self._finished = []
        self._holdings.bury(self._worker, self._buried)
        self._buried = []
        if self._runs:
            self._source.count(self._runs, self._failures)
            self._runs = self._failures = 0

    def release(self, keep: Collection[int]) -> None:
        self.flush()
        held = self._holdings.tickets_of(self._worker)
        self._holdings.give_back(self._worker, held.difference(keep))

    def _claims_for(self, entries: Sequence[Entry]) -> list[Delivery | claiming.Claim]:
        deliveries = [Delivery(each.ticket, each, self._source.open(each)) for each in entries]
        job_ids = {
            ticket: receipts.as_uuid(payload["job_id"])
            for ticket, _, payload in deliveries
            if payload and payload.get(HAS_RECORD)
        }
        if not job_ids:
            return [*deliveries]
        claimed = claiming.claim_delivered(set(job_ids.values()), self._worker)
        rows = {receipts.as_uuid(str(claim.job_id)): claim for claim in claimed}
        self._finished += job_ids
        with suppress(BrokerUnavailable):
            self.flush()
        if skipped := len(job_ids) - len(rows):
            logger.warning("Skipped %s: run or discarded already.", counted(skipped, "job"))
        in_order = (
            rows.pop(job_ids[each.ticket], None) if each.ticket in job_ids else each
            for each in deliveries
        )
        return [claim for claim in in_order if claim]


def _store(deliveries: Sequence[Ended], encoded: Callable[[Receipt], Receipt]) -> None:
    if outcomes := [
        (payload, receipt) for _, payload, receipt in deliveries if receipt and payload
    ]:
        with queue_transaction():
            for payload, receipt in outcomes:
                receipts.store_in_new_row(payload, encoded(receipt))
