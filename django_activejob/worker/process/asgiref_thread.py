"""Look after the thread that ``sync_to_async`` uses under ``asyncio.run``."""
import os
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Callable

from asgiref.sync import SyncToAsync

from django_activejob.adapters.connections.between_jobs import ThreadConnections

# Kept, since collecting the connections of their threads would disturb the parent's.
_inherited: list[ThreadPoolExecutor] = []


def renew_here_and_in_forks() -> None:
    """A fork lacks the thread, and an executor that has started it once would wait for ever."""
    _renew()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_renew)


def _renew() -> None:
    _inherited.append(SyncToAsync.single_thread_executor)
    SyncToAsync.single_thread_executor = ThreadPoolExecutor(max_workers=1)


class AsgirefThread:
    """Gives its connections the same care as a runner's."""

    def __init__(self, make_connections: Callable[[], ThreadConnections]) -> None:
        self._make_connections = make_connections
        self._connections: ThreadConnections | None = None
        self._tidying: Future | None = None

    def before_job(self) -> None:
        """The job need not wait for this, since that thread takes its calls in order."""
        executor = SyncToAsync.single_thread_executor
        if executor._threads and (self._tidying is None or self._tidying.done()):
            self._tidying = executor.submit(self._tidy)

    def _tidy(self) -> None:
        self._connections = self._connections or self._make_connections()
        self._connections.before_job()
        self._connections.after_job()
