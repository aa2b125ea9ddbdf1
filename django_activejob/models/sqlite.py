"""Let a web process and several workers share one SQLite file without "database is locked"."""
import time
from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterator

from django.core.exceptions import ImproperlyConfigured
from django.db import OperationalError

from django_activejob import conf

BUSY_TIMEOUT_MS = 120_000
# Those who wait for the write lock look only every 100 ms, so it has to lie free now and then.
REST_PER_SECOND_HELD = 0.2
SHORTEST_REST, LONGEST_REST = 0.01, 0.11
WAIT_EAGERLY_FOR = 10


def prepare_connection(connection: Any, **kwargs: Any) -> None:
    """Receives ``connection_created``."""
    if connection.vendor != "sqlite" or connection.is_in_memory_db():
        return
    with suppress(ImproperlyConfigured):  # The system check reports a bad alias, and says more.
        if connection.alias == conf.get("DATABASE"):
            _share_between_processes(connection)


def _share_between_processes(connection: Any) -> None:
    # On the driver's connection, so that a test's count of queries does not include these.
    execute = connection.connection.execute
    is_eager = _retry_while_locked in connection.execute_wrappers  # Either receiver may be first.
    if not is_eager and "timeout" not in connection.settings_dict["OPTIONS"]:
        execute(f"PRAGMA busy_timeout = {BUSY_TIMEOUT_MS}")
    # The mode is stored in the file. One that is read-only or busy can do without it for now.
    with suppress(OperationalError), connection.wrap_database_errors:
        execute("PRAGMA journal_mode = WAL")
    # After Django's plain BEGIN, a transaction that reads and then writes fails at once if another
    # process wrote in between, and no setting changes that.
    lock = _WriteLock(connection)
    connection._start_transaction_under_autocommit = lock.take
    connection.set_autocommit = lock.set_autocommit


class _WriteLock:
    """Transactions that take the write lock as they begin, and leave others a turn."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._taken_at: float | None = None
        self._released_at = self._rest_owed = 0.0

    def take(self) -> None:
        # Even this clock goes back when a test freezes time.
        self._rest_owed = max(self._rest_owed - abs(time.monotonic() - self._released_at), 0)
        if self._rest_owed >= SHORTEST_REST:
            time.sleep(self._rest_owed)
            self._rest_owed = 0
        with self._connection.cursor() as cursor:
            cursor.execute("BEGIN IMMEDIATE")
        self._taken_at = time.monotonic()

    def set_autocommit(self, *args: Any, **kwargs: Any) -> None:
        """Django turns autocommit back on after a commit and after a rollback."""
        if self._taken_at is not None:
            self._released_at = time.monotonic()
            held_for, self._taken_at = self._released_at - self._taken_at, None
            self._rest_owed = min(self._rest_owed + held_for * REST_PER_SECOND_HELD, LONGEST_REST)
        type(self._connection).set_autocommit(self._connection, *args, **kwargs)


def wait_eagerly(connection: Any) -> None:
    """Look for the lock every few milliseconds, so that jobs cannot starve a heartbeat."""
    connection.connection.execute("PRAGMA busy_timeout = 10")
    if _retry_while_locked not in connection.execute_wrappers:
        connection.execute_wrappers.append(_retry_while_locked)


@contextmanager
def without_waiting(connection: Any) -> Iterator[None]:
    """On a connection that waits eagerly, for a write that can as well be tried again later."""
    wrappers = connection.execute_wrappers
    connection.execute_wrappers = [each for each in wrappers if each is not _retry_while_locked]
    try:
        yield
    finally:
        connection.execute_wrappers = wrappers


def _retry_while_locked(execute: Callable[..., Any], *statement: Any) -> Any:
    give_up_at = time.monotonic() + WAIT_EAGERLY_FOR
    while True:
        try:
            return execute(*statement)
        except OperationalError as error:
            if "database is locked" not in str(error) or time.monotonic() > give_up_at:
                raise
