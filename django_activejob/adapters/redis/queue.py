"""One worker process's side of a broker's lists: fetch, run, acknowledge and release."""
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Callable, Collection, Sequence

from django_activejob.adapters.database import claiming
from django_activejob.adapters.database.queue import DatabaseQueue, Done
from django_activejob.adapters.monitoring.instructions import Paused
from django_activejob.adapters.redis.holding import Entry
from django_activejob.adapters.redis.notices import RedisNotices
from django_activejob.adapters.running import delivery
from django_activejob.adapters.running.delivery import Runner
from django_activejob.adapters.storing import adoption, receipts
from django_activejob.adapters.storing.receipts import Receipt, receipt_for
from django_activejob.core import receiving
from django_activejob.core.events import logger
from django_activejob.core.outcome import Outcome, State
from django_activejob.core.payloads import HAS_RECORD, Payload
from django_activejob.core.queues import QueuePattern, is_among
from django_activejob.errors import BrokerUnavailable
from django_activejob.models.locking import queue_transaction
from django_activejob.text import counted

if TYPE_CHECKING:
    from django_activejob.adapters.redis.source import RedisSource

# In the payload that stands for an entry which no row could hold. The broker keeps the entry.
TOO_LARGE = "too_large"


# An entry, and what is left to write for it, if anything.
Ended = tuple[Entry, Receipt | None, Payload | None]

# Only an entry with this in its text is opened before its turn comes.
_MAY_HAVE_A_RECORD = HAS_RECORD.encode()


class RedisQueue:
    """A job that has a row is claimed there and let go here, so only one place holds it."""

    def __init__(self, source: "RedisSource", worker: int) -> None:
        self._source, self._holdings, self._worker = source, source.holdings, worker
        self._rows = DatabaseQueue(worker)
        self.notices = RedisNotices(source.server, source.broker)
        self._turn = 0
        # What Redis is yet to be told.
        self._finished: list[int] = []
        self._buried: list[int] = []
        self._runs = self._failures = 0

    def fetch(self, pattern: QueuePattern, limit: int, paused: Paused) -> list[Any]:
        while queues := [q for q in self._source.served(pattern) if not is_among(q, paused)]:
            self._turn = (self._turn + 1) % len(queues)
            in_turn = [*queues[self._turn :], *queues[: self._turn]]
            if not (entries := self._holdings.take(self._worker, in_turn, limit)):
                break
            if claims := self._claims_for(entries):
                return claims
        return []

    def run(self, claim: Entry | claiming.Claim, runner: Runner) -> Ended | Done | None:
        if not isinstance(claim, Entry):
            return self._rows.run(claim, runner)
        if (payload := self._source.open(claim)) is None:
            return (claim, None, None) if self._source.run_native(claim, runner) else None
        job = receiving.from_payload(payload.copy())  # The run changes its own.
        try:
            outcome = delivery.run(job, partial(adoption.store, payload), runner)
            if outcome is None or delivery.is_plain_finish(outcome):
                return claim, None, None
            return claim, receipt_for(outcome), payload
        except BaseException as error:  # The job's own errors are outcomes.
            return claim, receipt_for(Outcome(job, State.FAILED, error=error)), payload

    def acknowledge(self, batch: Sequence[Any]) -> None:
        """Rows come first, so that a crash in between can only repeat a job."""
        ended: list[Ended] = [each for each in batch if type(each[0]) is Entry]
        self._rows.acknowledge([each for each in batch if type(each[0]) is not Entry])
        outcomes = [(payload, receipt) for _, receipt, payload in ended if receipt and payload]
        receipts.in_any_encoding(partial(_store, outcomes))
        for entry, _, payload in ended:
            tickets = self._buried if payload and TOO_LARGE in payload else self._finished
            tickets.append(entry.ticket)
        self._runs += len(batch)
        states = [each[1].changes["state"] for each in batch if each[1]]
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

    def _claims_for(self, entries: Sequence[Entry]) -> list[Entry | claiming.Claim]:
        job_ids = {}
        for entry in entries:
            payload = self._source.open(entry) if _MAY_HAVE_A_RECORD in entry.text else None
            if payload and payload.get(HAS_RECORD):
                job_ids[entry.ticket] = receipts.as_uuid(payload["job_id"])
        if not job_ids:
            return [*entries]
        claimed = claiming.claim_delivered(set(job_ids.values()), self._worker)
        rows = {receipts.as_uuid(str(claim.job_id)): claim for claim in claimed}
        self._finished += job_ids
        with suppress(BrokerUnavailable):
            self.flush()
        if skipped := len(job_ids) - len(rows):
            logger.warning("Skipped %s: run or discarded already.", counted(skipped, "job"))
        in_order = (
            rows.pop(job_ids[each.ticket], None) if each.ticket in job_ids else each
            for each in entries
        )
        return [claim for claim in in_order if claim]


def _store(
    outcomes: Sequence[tuple[Payload, Receipt]], encoded: Callable[[Receipt], Receipt]
) -> None:
    if outcomes:
        with queue_transaction():
            adoption.store_all([(payload, encoded(receipt)) for payload, receipt in outcomes])
