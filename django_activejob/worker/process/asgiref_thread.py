"""Look after the connections of the thread that ``sync_to_async`` uses under ``asyncio.run``."""
from concurrent.futures import Future
from typing import Callable

from asgiref.sync import SyncToAsync

from django_activejob.adapters.connections import ThreadConnections


class AsgirefThread:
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
