"""Keep one thread's database connections open between jobs, and fit for the next."""
import time
from contextlib import suppress
from typing import Any

from django import db

from django_activejob.arguments.records import answers
from django_activejob.core.execution import Performer
from django_activejob.core.job import ApplicationJob
from django_activejob.core.transactions import is_in_transaction
from django_activejob.errors import UnfinishedTransaction

# A server may drop an idle connection. Asking costs a round trip, so not before each job.
CHECK_EVERY = 0.2


class ThreadConnections:
    def __init__(self) -> None:
        # A transaction that is open already is the consumer's own business, or a test's.
        self._connections: list[Any] = [
            each for each in db.connections.all() if not is_in_transaction(each)
        ]
        self._checked_at = 0.0

    def guard(self, perform: Performer, job: ApplicationJob) -> Any:
        """Perform the job, on connections that work and have no transaction open."""
        now = time.monotonic()
        self._tidy(check_all=now - self._checked_at > CHECK_EVERY)
        try:
            result = perform(job)
        except Exception:
            self._tidy()
            raise
        except BaseException:
            for connection in self._connections:  # A timeout may have cut a query short.
                self._reset(connection)
            raise
        if aliases := self._tidy():
            raise UnfinishedTransaction(
                f"The job left a transaction open on {', '.join(aliases)}, so what it wrote there "
                "was rolled back. Use `with transaction.atomic():`, which always ends it."
            )
        return result

    def _tidy(self, check_all: bool = False) -> list[str]:
        """Returns the aliases on which it rolled a transaction back."""
        if check_all:
            self._checked_at = time.monotonic()
        rolled_back = []
        for connection in self._connections:
            if is_in_transaction(connection) and connection.settings_dict["AUTOCOMMIT"]:
                rolled_back.append(connection.alias)
                self._reset(connection)
            elif connection.connection is not None:
                connection.queries_log.clear()
                if (check_all or connection.errors_occurred) and not answers(connection):
                    self._reset(connection)
                connection.errors_occurred = False
        return rolled_back

    def _reset(self, connection: Any) -> None:
        connection.in_atomic_block = False  # Or it would stay closed until that block ended.
        with suppress(db.Error):
            connection.close()
        if connection.connection is not None:  # SQLite in memory is never closed.
            connection.savepoint_ids.clear()
            connection.rollback()
            connection.set_autocommit(True)
