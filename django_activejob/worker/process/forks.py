"""Let a job fork, as ``multiprocessing`` does, and inherit no connection and no held lock.

A fork copies only its own thread, so a lock that another holds would never be freed. The fork
therefore waits until the others are clear of the locks that Django and the worker use.
"""
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from traceback import walk_stack
from types import FrameType
from typing import Any, Callable, Iterable

from django import db

from django_activejob.adapters.connections import server_sessions, sockets
from django_activejob.adapters.connections.call_tracking import Line
from django_activejob.core.transactions import is_in_transaction

LONGEST_WAIT = 2
# So that no other thread is given the GIL between the last look and the fork.
SWITCH_INTERVAL = 0.1
_HOLD_A_LOCK = (
    "asgiref.local.",
    "django.dispatch.dispatcher._live_receivers",
    "importlib._bootstrap.",
    "logging.emit",
    "logging.flush",
)


class Forks:
    def __init__(self) -> None:
        # Held in a fork too, where closing or collecting one would disturb the parent's.
        self._connections: list[Any] = []
        self._make_way_until = 0.0  # Not a lock, which a JobTimeout could leave held.
        self._usual_interval = sys.getswitchinterval()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._wait_for_others,
                after_in_parent=self._carry_on,
                after_in_child=self._start_afresh,
            )

    def watch(self, lines: Iterable[Line]) -> None:
        for line in lines:
            self._connections.append(line.connection)
            if line.connection.vendor == "sqlite":
                line.connection.execute_wrappers.insert(0, self._between_statements)

    def make_way(self) -> None:
        """For other threads to call where they hold no lock, or busy ones might never be clear."""
        while self._make_way_until and time.monotonic() < self._make_way_until:
            time.sleep(0.001)

    def _between_statements(self, execute: Callable[..., Any], *statement: Any) -> Any:
        if self._make_way_until and not is_in_transaction(statement[-1]["connection"]):
            self.make_way()
        return execute(*statement)

    def _wait_for_others(self) -> None:
        own, give_up_at = db.connections.all(), time.monotonic() + LONGEST_WAIT
        # If so, the others can only be waiting for it, and will be until after the fork.
        has_the_write_lock = any(is_in_transaction(each) for each in own if each.vendor == "sqlite")
        while time.monotonic() < give_up_at:
            self._make_way_until = time.monotonic() + LONGEST_WAIT
            sys.setswitchinterval(SWITCH_INTERVAL)
            time.sleep(0.001)  # It comes first, so that this thread's turn with the GIL is fresh.
            if not self._make_way_until:  # Another thread has forked, and let everyone carry on.
                continue
            if self._are_others_clear(sqlite_too=not has_the_write_lock):
                return

    def _are_others_clear(self, sqlite_too: bool) -> bool:
        sqlite = [each for each in self._connections if sqlite_too and each.vendor == "sqlite"]
        places = _HOLD_A_LOCK + (("django.db.",) if sqlite else ())
        return not any(map(is_in_transaction, sqlite)) and not any(
            _is_inside(frame, places)
            for thread, frame in sys._current_frames().items()
            if thread != threading.get_ident() and frame.f_code is not Forks.make_way.__code__
        )

    def _carry_on(self) -> None:
        self._make_way_until = 0
        sys.setswitchinterval(self._usual_interval)

    def _start_afresh(self) -> None:
        self._carry_on()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Or the job could not terminate it.
        for connection in self._connections:
            if connection.vendor in server_sessions.VENDORS:
                sockets.disown(connection)
        for alias in db.connections:
            with suppress(AttributeError):
                del db.connections[alias]


def _is_inside(innermost: FrameType, places: tuple[str, ...]) -> bool:
    return any(
        f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}".startswith(places)
        for frame, _ in walk_stack(innermost)
    )
