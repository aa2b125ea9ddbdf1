"""Know since when a connection has been waiting for its database, so that others can step in."""
import math
import sys
import time
from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterator

from django import db
from django.db.backends.signals import connection_created
from django.db.utils import DatabaseErrorWrapper
from django.dispatch import receiver

from django_activejob.adapters.connections import server_sessions
from django_activejob.errors import JobCancelled, JobTimeout

CANCELLING_MAY_TAKE = 2
# Inside these, Django lets the job's own code run: a loop's body, or a generator of parameters.
_INTERLEAVED = ("__iter__", "_executemany")


class Line(DatabaseErrorWrapper):
    """Stands in for the wrapper that Django puts around each call to a driver."""

    def __init__(self, connection: Any) -> None:
        super().__init__(connection)
        self.connection = connection
        # Those that have not returned, which can nest: when each began, and in which function.
        self.calls: list[tuple[float, str]] = []
        self.session: server_sessions.Session | None = None
        # Whether it may be cut off on mere suspicion, because no job's statement is at stake.
        self.is_expendable = False
        self.on_connect: Callable[[Any], None] = lambda connection: None
        self._identified: Any = None

    @staticmethod
    def of(connection: Any) -> "Line":
        if not isinstance(connection.wrap_database_errors, Line):
            line = connection.wrap_database_errors = Line(connection)
            if connection.connection is not None:
                line.identify()
        return connection.wrap_database_errors

    def __enter__(self) -> None:
        self.calls.append((time.monotonic(), sys._getframe(1).f_code.co_name))

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        del self.calls[-1:]
        if kind in (JobTimeout, JobCancelled) and self.connection.vendor == "mysql":
            self.cancel_query()  # A signal ends PyMySQL's wait, but the server would carry on.
        if kind is not None:
            super().__exit__(kind, error, traceback)

    @property
    def waiting_since(self) -> float:
        """Infinity unless it is surely waiting."""
        for began, function in self.calls[-1:]:
            if function not in _INTERLEAVED:
                return began
        return math.inf

    @property
    def is_connecting(self) -> bool:
        return self._identified is not self.connection.connection

    def identify(self) -> None:
        self.session = None
        self.session = server_sessions.identify(self.connection)
        self._identified = self.connection.connection

    @contextmanager
    def expendable(self) -> Iterator[None]:
        self.is_expendable = True
        try:
            yield
        finally:
            self.is_expendable = False

    def cancel_query(self) -> None:
        """Any thread may call this."""
        connection, driver, session = self.connection, self.connection.connection, self.session
        if driver is None:
            return
        with suppress(db.Error, connection.Database.Error):
            if connection.vendor == "sqlite":
                driver.interrupt()
            elif connection.vendor == "postgresql":
                driver.cancel()
            elif session:
                with server_sessions.server_of(connection, CANCELLING_MAY_TAKE) as server:
                    if server.knows(session):
                        server.kill_mysql_query(session)


@receiver(connection_created)
def _note_new_session(connection: Any, **kwargs: Any) -> None:
    if isinstance(line := connection.wrap_database_errors, Line):
        line.identify()
        line.on_connect(connection)
