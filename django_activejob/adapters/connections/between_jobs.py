"""Keep one thread's database connections open between jobs, and fit for the next."""
import time
from contextlib import suppress
from typing import Any

from django import db

from django_activejob.adapters.connections.call_tracking import Line
from django_activejob.arguments.records import answers
from django_activejob.core.execution import Performer
from django_activejob.core.job import ApplicationJob
from django_activejob.core.transactions import is_in_transaction
from django_activejob.errors import UnfinishedTransaction

# A server may drop an idle connection. Asking costs a round trip, so not before each of a run of
# jobs that follow each other at once.
CHECK_AFTER_A_PAUSE_OF = 0.001
CHECK_AT_LEAST_EVERY = 0.2


class ThreadConnections:
    def __init__(self) -> None:
        # A transaction that is open already is the consumer's own business, or a test's.
        self.lines = [Line.of(each) for each in db.connections.all() if not is_in_transaction(each)]
        self._checked_at = self._check_from = 0.0

    def before_job(self) -> None:
        if time.monotonic() >= self._check_from:
            for line in self.lines:
                self._check(line)
            self._checked_at = time.monotonic()

    def guard(self, perform: Performer, job: ApplicationJob) -> Any:
        """Perform the job, and leave the connections usable for its handlers."""
        try:
            result = perform(job)
        except Exception:
            self._tidy()
            raise
        except BaseException:
            for line in self.lines:  # A timeout may have cut a query short.
                self._reset(line.connection)
            raise
        if aliases := self._tidy():
            raise UnfinishedTransaction(
                f"The job left a transaction open on {', '.join(aliases)}, so what it wrote there "
                "was rolled back. Use `with transaction.atomic():`, which always ends it."
            )
        return result

    def after_job(self) -> None:
        self._tidy()  # Its handlers and signal receivers may have left something too.
        self._check_from = min(
            time.monotonic() + CHECK_AFTER_A_PAUSE_OF, self._checked_at + CHECK_AT_LEAST_EVERY
        )

    def cancel_queries(self, begun_before: float) -> None:
        """For another thread to call."""
        for line in self.lines:
            if any(began <= begun_before for began, _ in line.calls[-1:]):
                line.cancel_query()

    def _tidy(self) -> list[str]:
        """Returns the aliases on which it rolled a transaction back."""
        rolled_back = []
        for line in self.lines:
            connection = line.connection
            line.calls.clear()  # A timeout may have kept one from being crossed off.
            if is_in_transaction(connection) and connection.settings_dict["AUTOCOMMIT"]:
                rolled_back.append(connection.alias)
                self._reset(connection)
            elif connection.errors_occurred:
                self._check(line)
            connection.queries_log.clear()
        return rolled_back

    def _check(self, line: Line) -> None:
        connection = line.connection
        if connection.connection is not None:
            with line.expendable():
                if not answers(connection):
                    self._reset(connection)
        connection.errors_occurred = False

    def _reset(self, connection: Any) -> None:
        connection.in_atomic_block = False  # Or it would stay closed until that block ended.
        with suppress(db.Error):
            connection.close()
        if connection.connection is not None:  # SQLite in memory is never closed.
            connection.savepoint_ids.clear()
            connection.rollback()
            connection.set_autocommit(True)
