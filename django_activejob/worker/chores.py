"""Threads that do something every so often."""
import math
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Callable, Iterator

from django import db

from django_activejob.worker.outages import Outage


@dataclass
class Chore:
    """``work`` does a bounded piece, and returns true if it should go on at once."""

    work: Callable[[], object]
    interval: float
    due_at: float = 0
    has_more: bool = True

    def do_if_due(self) -> None:
        if time.monotonic() < self.due_at:
            return
        self.due_at = math.inf  # So that a call of hurry() meanwhile can be told.
        try:
            self.has_more = bool(self.work())
        except BaseException:
            self.due_at = 0
            raise
        # Even then a pause, in which other processes can get SQLite's write lock.
        self.due_at = min(
            self.due_at, time.monotonic() + (0.01 if self.has_more else self.interval)
        )


class PacedChore(Chore):
    """Its work returns the seconds after which it is due again."""

    def __init__(self, work: Callable[[], float]) -> None:
        super().__init__(lambda: setattr(self, "interval", work()), interval=0)


class ChoreThread(threading.Thread):
    """Does its chores until it is stopped, and waits out any database error."""

    def __init__(self, name: str, *chores: Chore, prepare: Callable[[], Any] = tuple) -> None:
        super().__init__(name=name, daemon=True)
        self.outage = Outage()
        self.error: BaseException | None = None  # What ended it.
        self._chores, self._prepare = chores, prepare
        self._connections: list[Any] = []
        self._working = threading.Lock()
        self._woken = threading.Event()
        self._is_stopped = False

    def run(self) -> None:
        try:
            with self._working:
                self._prepare()
                self._connections = list(db.connections.all())
                for connection in self._connections:
                    connection.inc_thread_sharing()
            while not self._is_stopped:
                self._woken.clear()
                with self._working, self.outage:
                    for chore in self._chores:
                        chore.do_if_due()
                pause = min(chore.due_at for chore in self._chores) - time.monotonic()
                self._woken.wait(self.outage.retry_after if self.outage.is_on else pause)
        except BaseException as error:
            self.error = error
        finally:
            with self._working:
                self._disconnect()

    def hurry(self, *chores: Chore) -> None:
        for chore in chores:
            chore.due_at = 0
        self._woken.set()

    @contextmanager
    def paused(self, patience: float) -> Iterator[bool]:
        """Yields false if it is still at a chore. Otherwise it has no connection open."""
        if not self._working.acquire(timeout=patience):
            yield False
            return
        try:
            self._disconnect()
            yield True
        finally:
            self._working.release()

    def stop(self) -> None:
        self._is_stopped = True
        self._woken.set()

    def _disconnect(self) -> None:
        for connection in self._connections:
            with suppress(db.Error):
                connection.close()
