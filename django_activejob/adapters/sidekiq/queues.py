"""Which of the queues in a Redis are this project's to serve."""
import json
import time
from contextlib import suppress
from typing import Any, Iterator

from django_activejob.adapters.choice import queues_performed_on
from django_activejob.adapters.redis.server import Server
from django_activejob.adapters.sending.routes import WORKERS_PATIENCE
from django_activejob.adapters.sidekiq.adapter import SidekiqAdapter
from django_activejob.adapters.sidekiq.presence import LABEL
from django_activejob.adapters.sidekiq.sending import uses_key
from django_activejob.core import registry
from django_activejob.core.queues import QueuePattern
from django_activejob.errors import UnreadableJob

LOOK_EVERY = 1
# A Ruby process that is restarted leaves a gap, in which its queues are still its own.
RUBY_KEEPS_A_QUEUE_FOR = 60


class Queues:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._ours = queues_performed_on(SidekiqAdapter, registry.all_classes())
        self._listed: set[str] = set()  # By any program.
        self._seen_in_ruby: dict[str, float] = {}  # When a Ruby process last served each.
        self._uses: set[bytes] = set()
        self._look_from = 0.0
        self._matches: dict[str, list[str]] = {}

    def ours(self) -> set[str]:
        self._look_if_due()
        return self._ours

    def all(self) -> set[str]:
        return self.ours() | self._listed

    def served(self, pattern: QueuePattern) -> list[str]:
        """A queue that is asked for by its name is served, whoever else serves it."""
        if not pattern.has_wildcard:
            return [pattern.text]
        self._look_if_due()
        if (found := self._matches.get(pattern.text)) is None:
            found = sorted(self._wanted(pattern) - self._seen_in_ruby.keys())
            self._matches[pattern.text] = found
        return found

    def left_to_ruby(self, pattern: QueuePattern) -> set[str]:
        return self._wanted(pattern) & self._seen_in_ruby.keys() if pattern.has_wildcard else set()

    def is_served_by_ruby(self, queue: str) -> bool:
        return queue in self._seen_in_ruby

    def look(self, patience: float = WORKERS_PATIENCE) -> bool:
        """Returns whether anything has changed."""
        now = time.monotonic()
        uses, listed, infos = self._server.ask(_read, patience)
        ours = self._ours | {queue for use in uses - self._uses for queue in _if_ours(use)}
        since = now - RUBY_KEEPS_A_QUEUE_FOR
        in_ruby = {name: at for name, at in self._seen_in_ruby.items() if at > since}
        in_ruby.update((name, now) for info in infos for name in _queues_if_ruby(info))
        names = {name.decode(errors="replace") for name in listed}
        before = self._ours, self._listed, self._seen_in_ruby.keys()
        has_changed = (ours, names, in_ruby.keys()) != before
        self._ours, self._listed, self._seen_in_ruby, self._uses = ours, names, in_ruby, uses
        self._look_from = now + LOOK_EVERY
        if has_changed:
            self._matches = {}
        return has_changed

    def _look_if_due(self) -> None:
        if time.monotonic() >= self._look_from:
            self.look()

    def _wanted(self, pattern: QueuePattern) -> set[str]:
        candidates = self._ours | self._listed if pattern.text.strip("*") else self._ours
        return set(filter(pattern.matches, candidates))


def _read(client: Any) -> tuple[set[bytes], set[bytes], list[bytes | None]]:
    pipeline = client.pipeline(transaction=False)
    for key in (uses_key(), "queues", "processes"):
        pipeline.smembers(key)
    uses, listed, processes = pipeline.execute()
    for identity in processes:
        pipeline.hget(identity, "info")  # It expires a minute after its last heartbeat.
    return uses, listed, pipeline.execute()


def _if_ours(use: bytes) -> Iterator[str]:
    """Another project may share the Redis."""
    with suppress(UnreadableJob, ValueError):
        queue, job_name, module = use.decode().split("\n")
        if hasattr(registry.find(job_name, module), "perform"):
            yield queue


def _queues_if_ruby(text: bytes | None) -> list[str]:
    with suppress(ValueError, TypeError, AttributeError):
        info = json.loads(text or "")
        if LABEL not in (info.get("labels") or ()):
            return list(map(str, info.get("queues")))
    return []
