"""Tell idle workers that rows have been queued, so that they need not ask all the time."""
import os
import time
from contextlib import closing, suppress
from functools import partial
from typing import Any, Collection, Sequence

from django import db

from django_activejob.adapters.connections.call_tracking import Line
from django_activejob.adapters.fetching.protocols import Notices
from django_activejob.core.queues import QueuePattern
from django_activejob.core.transactions import HookRunner
from django_activejob.models.base import job_connection

CHANNEL = "activejob"
ANY_QUEUE = ""
# Commits that notify go one at a time, in the whole cluster. A worker that has just had a notice
# keeps looking for a while, so it needs no more than this.
NOTIFY_AT_MOST_EVERY = 0.01
_MOST_QUEUES_REMEMBERED = 1000

_notified_at: dict[str, float] = {}


def announce(connection: Any, queues: Collection[str] = ()) -> None:
    """After the commit, and apart from it. Only PostgreSQL needs to be asked, or can be."""
    if connection.vendor != "postgresql":
        return
    queue = next(iter(queues)) if len(queues) == 1 else ANY_QUEUE
    if connection.in_atomic_block:
        HookRunner.of(connection).unlisted[CHANNEL, queue] = partial(_notify, connection, queue)
    elif connection.autocommit:
        _notify(connection, queue)


def _notify(connection: Any, queue: str) -> None:
    now = time.monotonic()
    since = abs(now - _notified_at.get(queue, 0))  # That clock goes back after a test froze time.
    if since < NOTIFY_AT_MOST_EVERY or connection.connection is None:
        return
    if len(_notified_at) > _MOST_QUEUES_REMEMBERED:
        _notified_at.clear()
    _notified_at[queue] = now
    # The jobs are safe, and a poll will find them. Django's cursor would count it as a query.
    with suppress(db.Error), connection.wrap_database_errors:
        with closing(connection.connection.cursor()) as cursor:
            cursor.execute(f"NOTIFY {CHANNEL}, %s", [queue])


def for_this_database() -> Notices:
    kinds = {"postgresql": _PostgreSQLNotices, "sqlite": _SQLiteNotices}
    return kinds.get(job_connection().vendor, Notices)()


class _PostgreSQLNotices(Notices):
    """They come on the connection that claims."""

    def __init__(self) -> None:
        self._connection: Any = None
        self._driver: Any = None

    @property
    def are_reliable(self) -> bool:
        return self._driver is not None and not self._driver.closed

    def listen(self) -> None:
        if self.are_reliable:
            return
        connection = self._connection = job_connection()
        with connection.cursor() as cursor:
            if Line.of(connection).session:  # A pooler would pass them to other clients.
                cursor.execute(f"LISTEN {CHANNEL}")
                self._driver = connection.connection

    def socket(self) -> Any:
        return self._driver if self.are_reliable else None

    def have_come(self, patterns: Sequence[QueuePattern]) -> bool:
        if not self.are_reliable:
            return False
        try:
            self._driver.poll()
        except self._connection.Database.Error:
            self._driver = None
            return True  # The look that follows finds out what is wrong.
        queues = {notice.payload for notice in self._driver.notifies}
        self._driver.notifies.clear()
        return ANY_QUEUE in queues or any(each.matches(n) for n in queues for each in patterns)


class _SQLiteNotices(Notices):
    """Every commit changes the write-ahead log, and a look at that file takes no lock."""

    check_every = 0.025

    def __init__(self) -> None:
        self._log = ""
        self._seen: tuple[int, int] | None = None

    @property
    def are_reliable(self) -> bool:
        return self._seen is not None

    def listen(self) -> None:
        if not self._log:
            with job_connection().cursor() as cursor:
                self._log = cursor.execute("PRAGMA database_list").fetchone()[2] + "-wal"

    def have_come(self, patterns: Sequence[QueuePattern]) -> bool:
        earlier, self._seen = self._seen, None
        with suppress(OSError):
            status = os.stat(self._log)
            self._seen = status.st_mtime_ns, status.st_size
        return self._seen != earlier
