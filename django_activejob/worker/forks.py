"""Let a job fork, as ``multiprocessing`` does, without sharing a connection."""
import os
import signal
import time
from contextlib import suppress

from django import db

from django_activejob.adapters import sessions, sockets
from django_activejob.adapters.lines import Line

LONGEST_WAIT = 0.5


class Forks:
    def __init__(self) -> None:
        # Held in a fork too, where closing or collecting one would disturb the parent's.
        self.lines: list[Line] = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._wait_for_sqlite, after_in_child=self._start_afresh)

    def _wait_for_sqlite(self) -> None:
        """Any lock that another thread has inside SQLite would never be freed in the fork."""
        own = db.connections.all()
        others = [
            line
            for line in self.lines
            if line.connection.vendor == "sqlite" and line.connection not in own
        ]
        give_up_at = time.monotonic() + LONGEST_WAIT
        while others and time.monotonic() < give_up_at:
            time.sleep(0.001)  # It comes first, since this thread then has the GIL for a while.
            if not any(line.calls or line.connection.in_atomic_block for line in others):
                return

    def _start_afresh(self) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Or the job could not terminate it.
        for line in self.lines:
            if line.connection.vendor in sessions.VENDORS:
                sockets.disown(line.connection)
        for alias in db.connections:
            with suppress(AttributeError):
                del db.connections[alias]
