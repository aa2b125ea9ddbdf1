"""The queues of ``RQ_QUEUES`` that share a Redis, as a source of jobs for ``runjobs``."""
import os
from datetime import datetime, timezone
from functools import partial
from typing import Any, Collection, Iterator, Sequence

from redis import RedisError
from rq import Queue
from rq.utils import utcparse

from django_activejob.adapters.choice import queues_performed_on
from django_activejob.adapters.monitoring.backlogs import LARGEST_OPENED, QueueDepth, Waiting
from django_activejob.adapters.monitoring.worker_summary import WorkerSummary
from django_activejob.adapters.redis.holding import Entry
from django_activejob.adapters.redis.source import RedisSource
from django_activejob.adapters.rq import native, upkeep
from django_activejob.adapters.rq.adapter import RQAdapter
from django_activejob.adapters.rq.classes import job_class
from django_activejob.adapters.rq.presence import Presence, has_rqworker, worker_name
from django_activejob.adapters.rq.sending import JOB, PAYLOAD, QUEUE, STARTED, RQRoute
from django_activejob.adapters.running.delivery import Runner
from django_activejob.core import registry
from django_activejob.core.payloads import Payload
from django_activejob.core.queues import QueuePattern

# RQ's code ends a job of RQ's own, so only ours are marked and cleared away here.
_DIALECT = f"""
local is_suspended = redis.call('EXISTS', 'rq:suspended') == 1
local function pop(queue) return not is_suspended and redis.call('LPOP', '{QUEUE}' .. queue) end
local function start(queue, id)
  local payload = redis.call('HGET', '{JOB}' .. id, '{PAYLOAD}')
  if not payload then return '' end
  redis.call('HSET', '{JOB}' .. id, 'status', 'started')
  redis.call('ZADD', '{STARTED}' .. queue, '+inf', id)
  return '\\0' .. payload
end
local function finish(queue, id)
  if redis.call('HEXISTS', '{JOB}' .. id, '{PAYLOAD}') == 1 then
    redis.call('DEL', '{JOB}' .. id)
    redis.call('ZREM', '{STARTED}' .. queue, id)
  end
end
local function give_back(queue, id)
  local status = redis.call('HGET', '{JOB}' .. id, 'status')
  redis.call('ZREM', '{STARTED}' .. queue, id)
  if status == 'queued' or status == 'started' then
    redis.call('HSET', '{JOB}' .. id, 'status', 'queued')
    announce(queue, redis.call('LPUSH', '{QUEUE}' .. queue, id), 1)
  end
end
local bury = finish
"""


class RQSource(RedisSource):
    def __init__(self, route: RQRoute) -> None:
        super().__init__(route.server, "rq", _DIALECT)
        self._queues = route.queues
        self._own_queues = queues_performed_on(RQAdapter, registry.all_classes()) & {*route.queues}
        self._served: dict[str, list[str]] = {}
        self._presence = Presence()

    def __str__(self) -> str:
        return f"RQ's {self.server}"

    def queues(self) -> Collection[str]:
        return self._queues

    def own_queues(self) -> Collection[str]:
        return self._own_queues

    def served(self, pattern: QueuePattern) -> Sequence[str]:
        if pattern.text not in self._served:
            self._served[pattern.text] = list(filter(pattern.matches_a_brokers_own, self._queues))
        return self._served[pattern.text]

    def open(self, entry: Entry) -> Payload | None:
        _, is_ours, text = entry.text.partition(b"\0")
        return upkeep.payload_in(text, entry.queue) if is_ours else None

    def read(self, worker: int, tickets: Collection[int]) -> list[Entry]:
        def add_payload(entry: Entry, client: Any) -> None:
            if payload := client.hget(JOB.encode() + entry.text, PAYLOAD):
                entry.text += b"\0" + payload

        entries = super().read(worker, tickets)
        for entry in entries:
            self.server.ask(partial(add_payload, entry))
        return entries

    def run_native(self, entry: Entry, runner: Runner) -> bool:
        queue = self._queues[entry.queue]
        try:
            return native.run(_id_of(entry), queue, worker_name(os.getppid()), runner)
        except RedisError:
            return False

    def abandon_native(self, entry: Entry, has_timed_out: bool) -> bool:
        if has_timed_out:
            reason = "It ran past its timeout, so its process was killed."
        else:
            reason = "Its worker process died or froze."
        # The queue may have left the setting, or be there under another spelling of this Redis.
        queue = self._queues.get(entry.queue) or Queue(
            entry.queue, connection=self.server.unhurried, job_class=job_class()
        )
        details = _id_of(entry), queue, worker_name(os.getpid()), reason
        return self.server.ask(partial(native.fail_if_started, *details))

    def promote(self) -> bool:
        promote = partial(upkeep.queue_scheduled_jobs, self._queues.values())
        return bool(self.server.ask_in_passing(promote))

    def tidy(self) -> None:
        for queue in self._queues.values():
            self.server.ask_in_passing(partial(upkeep.take_over_abandoned_jobs, queue))

    def depths(self) -> list[QueueDepth]:
        look = self.server.look
        return [
            QueueDepth(
                name, n, look(partial(_enqueued_at, job_id)), look(partial(has_rqworker, name))
            )
            for name, n, job_id in self.fronts(QUEUE, list(self._queues), 0)
        ]

    def queued_in(self, queue: str) -> Iterator[Waiting]:
        for job_id in self.entries(QUEUE + queue, 0, 1):
            yield self.server.look(partial(_waiting, job_id, queue))

    def show(self, worker_summary: WorkerSummary) -> None:
        if queues := self._queues_of(worker_summary):
            self.server.ask_in_passing(
                partial(self._presence.beat, queues, bool(worker_summary.busy))
            )

    def leave(self, worker_summary: WorkerSummary) -> None:
        if queues := self._queues_of(worker_summary):
            self.server.ask_in_passing(partial(self._presence.leave, queues))

    def _queues_of(self, worker_summary: WorkerSummary) -> list[Queue]:
        return [
            self._queues[name] for each in worker_summary.patterns for name in self.served(each)
        ]


def _enqueued_at(job_id: bytes, client: Any) -> datetime | None:
    text = client.hget(JOB.encode() + job_id, "enqueued_at")
    return utcparse(text.decode()).replace(tzinfo=timezone.utc) if text else None


def _waiting(job_id: bytes, queue: str, client: Any) -> Waiting:
    size = client.hstrlen(key := JOB.encode() + job_id, PAYLOAD)
    text = client.hget(key, PAYLOAD) if size <= LARGEST_OPENED else None
    return Waiting(
        queue, size, _enqueued_at(job_id, client), text and upkeep.payload_in(text, queue)
    )


def _id_of(entry: Entry) -> str:
    return entry.text.decode(errors="replace")
