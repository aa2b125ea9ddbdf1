"""Sidekiq's queues, as a source of jobs for ``runjobs``."""
from functools import partial
from typing import Collection, Iterator, Sequence

from django_activejob.adapters.monitoring.backlogs import QueueDepth, Waiting
from django_activejob.adapters.monitoring.worker_summary import WorkerSummary
from django_activejob.adapters.redis.holding import Entry
from django_activejob.adapters.redis.source import RedisSource
from django_activejob.adapters.sending.routes import CALLERS_PATIENCE
from django_activejob.adapters.sidekiq import envelope, presence, promoting, sending
from django_activejob.adapters.sidekiq.queues import Queues
from django_activejob.core.events import logger
from django_activejob.core.payloads import FOREIGN_ENTRY, Payload
from django_activejob.core.queues import QueuePattern
from django_activejob.text import quoted

_DIALECT = """
local function pop(queue) return redis.call('RPOP', 'queue:' .. queue) end
local start, finish
local function give_back(queue, entry)
  announce(queue, redis.call('RPUSH', 'queue:' .. queue, entry), 1)
end
local function bury(_, entry) redis.call('ZADD', 'dead', redis.call('TIME')[1], entry) end
"""


class SidekiqSource(RedisSource):
    def __init__(self) -> None:
        super().__init__(sending.route().server, "sidekiq", _DIALECT)
        self._queues = Queues(self.server)
        self._left_to_ruby: set[str] = set()
        self._work: dict[str, str] = {}

    def __str__(self) -> str:
        return f"Sidekiq's {self.server}"

    def queues(self) -> Collection[str]:
        return self._queues.all()

    def own_queues(self) -> Collection[str]:
        return self._queues.ours()

    def served(self, pattern: QueuePattern) -> Sequence[str]:
        return self._queues.served(pattern)

    def open(self, entry: Entry) -> Payload:
        return envelope.read(entry.text, entry.queue)

    def promote(self) -> bool:
        return any([promoting.promote(self.server, key) for key in ("schedule", "retry")])

    def catch_up(self) -> bool:
        return any([self.promote(), self._queues.look()])

    def count(self, runs: int, failures: int) -> None:
        self.server.ask_in_passing(partial(presence.count, runs, failures))

    def depths(self) -> list[QueueDepth]:
        self._queues.look(CALLERS_PATIENCE)
        return [
            QueueDepth(
                name, length, envelope.enqueued_at(text), self._queues.is_served_by_ruby(name)
            )
            for name, length, text in self.fronts("queue:", sorted(self._queues.ours()), -1)
        ]

    def queued_in(self, queue: str) -> Iterator[Waiting]:
        for text in self.entries(f"queue:{queue}", -1, -1):
            yield envelope.waiting(text, queue, envelope.enqueued_at(text))

    def count_scheduled(self) -> int:
        return self.server.look(lambda client: client.zcard("schedule"))

    def scheduled(self) -> Iterator[Waiting]:
        for rank in range(self.count_scheduled()):
            found = self.server.look(lambda client: client.zrange("schedule", rank, rank, 0, True))
            for text, due in found:
                yield envelope.waiting(text, None, envelope.time_at(due))

    def show(self, worker_summary: WorkerSummary) -> str | None:
        queues = [name for pattern in worker_summary.patterns for name in self.served(pattern)]
        self._say_what_is_left_to_ruby(worker_summary.patterns, queues)
        self._note_work(worker_summary)
        return self.server.ask_in_passing(
            partial(presence.beat, worker_summary, queues, self._work)
        )

    def leave(self, worker_summary: WorkerSummary) -> None:
        self.server.ask_in_passing(partial(presence.leave, worker_summary.identity))

    def _say_what_is_left_to_ruby(
        self, patterns: Sequence[QueuePattern], served: list[str]
    ) -> None:
        left = {name for each in patterns for name in self._queues.left_to_ruby(each)} - {*served}
        for name in sorted(left - self._left_to_ruby):
            logger.warning(
                "Skipping the queue %s, which a Ruby process serves. Give this project's jobs "
                "a queue of their own, or name it in --queues.",
                quoted(name),
            )
        for name in sorted(self._left_to_ruby - left):
            logger.warning("Serving the queue %s, which Ruby no longer does.", quoted(name))
        self._left_to_ruby = left

    def _note_work(self, worker_summary: WorkerSummary) -> None:
        earlier, self._work = self._work, {}
        for worker, tickets in worker_summary.running.items():
            for entry in self.read(worker, tickets):
                name = f"{worker:x}{entry.ticket}"
                if name in earlier:
                    self._work[name] = earlier[name]
                elif FOREIGN_ENTRY not in self.open(entry):  # The web UI could not parse it.
                    self._work[name] = presence.work_of(entry)
