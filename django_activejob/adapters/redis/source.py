"""A broker's lists in one Redis, as a source of jobs for ``runjobs``."""
import itertools
from abc import ABC, abstractmethod
from typing import Any, Collection, Iterator, Sequence

from django_activejob.adapters.database import recovery
from django_activejob.adapters.fetching.worker_exit import WorkerExit
from django_activejob.adapters.monitoring.backlogs import Backlog
from django_activejob.adapters.monitoring.running_jobs import Label
from django_activejob.adapters.monitoring.worker_summary import WorkerSummary
from django_activejob.adapters.redis.holding import Entry, Holdings
from django_activejob.adapters.redis.queue import TOO_LARGE, RedisQueue
from django_activejob.adapters.redis.server import Server
from django_activejob.adapters.storing import adoption
from django_activejob.core.payloads import HAS_RECORD, Payload
from django_activejob.core.queues import QueuePattern
from django_activejob.models import WorkerRecord


class RedisSource(Backlog, ABC):
    """Each ``runjobs`` process has its own."""

    def __init__(self, server: Server, broker: str, dialect: str) -> None:
        self.server, self.broker = server, broker
        self.holdings = Holdings(server, broker, dialect)

    # What a broker says.

    @abstractmethod
    def queues(self) -> Collection[str]:
        """All that a worker of this project may be holding entries of."""

    @abstractmethod
    def own_queues(self) -> Collection[str]:
        """Those that are known to be for this project's classes."""

    @abstractmethod
    def served(self, pattern: QueuePattern) -> Sequence[str]:
        ...

    @abstractmethod
    def open(self, entry: Entry) -> Payload | None:
        """None for a job that is the broker's own, and not one of ours."""

    @abstractmethod
    def promote(self) -> bool:
        """Queue what the broker itself has kept waiting, and say if anything was due."""

    @abstractmethod
    def show(self, worker_summary: WorkerSummary) -> str | None:
        """Let the broker's own tools see this ``runjobs``. Returns any order from them."""

    @abstractmethod
    def leave(self, worker_summary: WorkerSummary) -> None:
        ...

    def catch_up(self) -> bool:
        """For a last look: whether a fetch may now find more."""
        return self.promote()

    def read(self, worker: int, tickets: Collection[int]) -> list[Entry]:
        return self.holdings.read(worker, tickets)

    def run_native(self, entry: Entry, runner: Any) -> bool:
        """False if Redis could not be used, so that the job has to go back."""
        raise NotImplementedError

    def abandon_native(self, entry: Entry, has_timed_out: bool) -> bool:
        """End a job of the broker's own whose process has died. False if it had not started."""
        raise NotImplementedError

    def count(self, runs: int, failures: int) -> None:
        """For the broker's statistics."""

    def tidy(self) -> None:
        """Called every few seconds."""

    # What follows from that.

    def queue_of(self, worker: int) -> RedisQueue:
        return RedisQueue(self, worker)

    def fronts(
        self, prefix: str, queues: Sequence[str], index: int
    ) -> list[tuple[str, int, bytes]]:
        """The name, the length and the entry at ``index`` of each queue that has any."""

        def ask(client: Any) -> list[Any]:
            pipeline = client.pipeline()
            for name in queues:
                pipeline.llen(prefix + name).lindex(prefix + name, index)
            return pipeline.execute()

        answers = self.server.look(ask)
        return [each for each in zip(queues, answers[::2], answers[1::2]) if each[1]]

    def entries(self, key: str, first: int, step: int) -> Iterator[bytes]:
        """Of a list, one at a time, since any may be large."""
        for index in itertools.count(first, step):
            if (entry := self.server.look(lambda client: client.lindex(key, index))) is None:
                return
            yield entry

    def missing_workers(self, patterns: Sequence[QueuePattern]) -> set[int]:
        """Those of any other queue may be another project's, whose rows are in its database."""
        served = (name for pattern in patterns for name in self.served(pattern))
        if not (holders := self.holdings.holders({*self.own_queues(), *served})):
            return set()
        return holders.difference(WorkerRecord.objects.values_list("pk", flat=True))

    def labels(self, worker: int, tickets: Collection[int]) -> dict[int, Label]:
        entries = self.read(worker, [ticket for ticket in tickets if ticket < 0])
        return {entry.ticket: self.label_of(entry) for entry in entries}

    def label_of(self, entry: Entry) -> Label:
        if payload := self.open(entry):
            return Label.of(payload)
        return Label(entry.text.decode(errors="replace"), "", entry.queue, is_ours=False)

    def recover(self, worker_exit: WorkerExit) -> bool:
        """The jobs that may be to blame get rows, which count their deaths. The rest go back."""
        worker = worker_exit.worker
        held = self.holdings.tickets_of(worker)
        involved = worker_exit.involved(held)
        suspects = involved | worker_exit.timed_out
        taken_over = [
            entry.ticket
            for entry in self.read(worker, held & suspects)
            if self._take_over(entry, entry.ticket in worker_exit.timed_out, len(involved) == 1)
        ]
        taken_over += [
            entry.ticket
            for entry in self.read(worker, held & worker_exit.running - suspects)
            if (payload := self.open(entry)) and adoption.put_back_if_adopted(payload)
        ]
        count = self.holdings.finish(worker, taken_over)
        recovery.report_put_back(count + self.holdings.give_back(worker, held))
        return self.holdings.forget(worker, self.queues())

    def _take_over(self, entry: Entry, has_timed_out: bool, was_alone: bool) -> bool:
        if (payload := self.open(entry)) is None:
            return self.abandon_native(entry, has_timed_out)
        if payload.get(HAS_RECORD) or payload.get(TOO_LARGE):  # It has not been run from here.
            return False
        recovery.adopt(payload, has_timed_out, was_alone)
        return True
