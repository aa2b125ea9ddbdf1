"""What a PostgreSQL or MySQL server can tell about one of its sessions, and do to it."""
from contextlib import closing, contextmanager, suppress
from threading import Timer
from typing import Any, Iterator, NamedTuple

from django import db

from django_activejob.adapters.connections import sockets


class _Dialect(NamedTuple):
    identify: str
    is_working: str
    end: str


_DIALECTS = {
    "postgresql": _Dialect(
        identify="SELECT EXTRACT(EPOCH FROM pg_postmaster_start_time()), pg_backend_pid()",
        # After SET ROLE, the state of one's own sessions may be hidden.
        is_working="SELECT 1 FROM pg_stat_activity WHERE pid = %s AND (state IS NULL OR "
        "LEFT(state, 4) <> 'idle' OR state_change > NOW() - %s * INTERVAL '1 second')",
        end="SELECT pg_terminate_backend(%s)",
    ),
    "mysql": _Dialect(
        # The upper bits of UUID_SHORT() are the server's id and the time at which it started.
        identify="SELECT CONCAT_WS(' ', @@hostname, @@port, UUID_SHORT() >> 24), CONNECTION_ID()",
        is_working="SELECT 1 FROM information_schema.processlist WHERE id = %s AND "
        "(command <> 'Sleep' OR time < %s)",
        end="KILL %s",
    ),
}
VENDORS = tuple(_DIALECTS)


class Session(NamedTuple):
    server: object  # An id means nothing on another replica, or after a restart.
    id: int


def identify(connection: Any) -> Session | None:
    """None behind a pooler such as PgBouncer, where each transaction may get another session."""
    if connection.vendor not in VENDORS or not connection.autocommit:
        return None
    driver = connection.connection
    with suppress(db.Error), connection.wrap_database_errors, closing(driver.cursor()) as cursor:
        cursor.execute(_DIALECTS[connection.vendor].identify)
        session = Session(*cursor.fetchone())
        greeted_as = driver.thread_id() if connection.vendor == "mysql" else driver.info.backend_pid
        return session if session.id == greeted_as else None
    return None


class Server:
    """A second connection, through which to deal with a first that is waiting."""

    def __init__(self, connection: Any) -> None:
        self._cursor = connection.cursor()
        self._dialect = _DIALECTS[connection.vendor]
        self._own_session = identify(connection)

    def knows(self, session: Session) -> bool:
        return self._own_session is not None and self._own_session.server == session.server

    def is_working_for(self, session: Session, within: float) -> bool:
        self._cursor.execute(self._dialect.is_working, [session.id, within])
        return self._cursor.fetchone() is not None

    def end(self, session: Session) -> None:
        """That also frees its locks."""
        with suppress(db.Error):  # It is gone already.
            self._cursor.execute(self._dialect.end, [session.id])

    def kill_mysql_query(self, session: Session) -> None:
        self._cursor.execute("KILL QUERY %s", [session.id])


@contextmanager
def server_of(connection: Any, patience: float) -> Iterator[Server]:
    """Raises a database error, and never hangs, if the server does not answer in time."""
    second = connection.copy()
    second.settings_dict["AUTOCOMMIT"] = True
    sockets.guard(second, connect_timeout=patience)
    give_up = Timer(2 * patience, sockets.sever, [second])
    give_up.daemon = True
    give_up.start()
    try:
        yield Server(second)
    finally:
        give_up.cancel()
        with suppress(db.Error):
            second.close()
