"""Let a web process and several workers share one SQLite file without "database is locked"."""
import time
from contextlib import suppress
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db import OperationalError

from django_activejob import conf

BUSY_TIMEOUT_MS = 30_000
BRIEF_BUSY_TIMEOUT_MS = 2_000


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
    if "timeout" not in connection.settings_dict["OPTIONS"]:
        execute(f"PRAGMA busy_timeout = {BUSY_TIMEOUT_MS}")
    # The mode is stored in the file. One that is read-only or busy can do without it for now.
    with suppress(OperationalError), connection.wrap_database_errors:
        execute("PRAGMA journal_mode = WAL")

    def begin_immediately() -> None:
        with connection.cursor() as cursor:
            cursor.execute("BEGIN IMMEDIATE")

    # After Django's plain BEGIN, a transaction that reads and then writes fails at once if another
    # process wrote in between, and no setting changes that.
    connection._start_transaction_under_autocommit = begin_immediately


def give_way(connection: Any, held_for: float) -> None:
    """Pause after holding the write lock. Those who wait for it look only every 100 ms."""
    if connection.vendor == "sqlite":
        time.sleep(min(held_for / 5, 0.11))


def wait_only_briefly(connection: Any) -> None:
    """For a thread that handles signals, which it cannot do while it waits for the lock."""
    if connection.vendor == "sqlite":
        connection.cursor().execute(f"PRAGMA busy_timeout = {BRIEF_BUSY_TIMEOUT_MS}")
