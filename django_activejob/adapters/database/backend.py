"""The database's side of ``runjobs``."""
from typing import Sequence

from django_activejob.adapters.database import recovery
from django_activejob.adapters.database.queue import DatabaseQueue
from django_activejob.core.queues import QueuePattern


class DatabaseBackend:
    def __init__(self, patterns: Sequence[QueuePattern]) -> None:
        self._patterns = patterns

    def queue_of(self, worker: int) -> DatabaseQueue:
        return DatabaseQueue(self._patterns, worker)

    def count_suspects(self) -> int:
        return recovery.suspects_by_queue(self._patterns).total()

    missing_workers = staticmethod(recovery.missing_workers)
    recover = staticmethod(recovery.recover)
