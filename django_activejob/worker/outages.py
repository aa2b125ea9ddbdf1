"""Ride out a database or a broker that is down."""
from contextlib import suppress
from types import TracebackType

from django import db

from django_activejob.core.events import logger
from django_activejob.errors import BrokerUnavailable
from django_activejob.text import in_one_line


class Outage:
    """Swallows their errors in its ``with`` block."""

    def __init__(self) -> None:
        self.trouble = ""
        self._failures = 0  # In a row.

    @property
    def retry_after(self) -> float:
        return 0.25 if self._failures > 1 else 0

    @property
    def is_on(self) -> bool:
        return self._failures > 0

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> bool:
        db.reset_queries()
        if error is None:
            self._failures, self.trouble = 0, ""
            return False
        if isinstance(error, BrokerUnavailable):  # Its breaker says so in the log.
            self._failures, self.trouble = self._failures + 1, ""
            return True
        if not isinstance(error, db.Error):
            return False
        # A single error is more likely a connection that was dropped while it lay idle.
        if self.is_on:
            self.trouble = in_one_line(error)
        self._failures += 1
        with suppress(db.Error):
            db.connections.close_all()
        return True


class OutageLog:
    """The supervisor's, so that an outage gets one line however many threads run into it."""

    def __init__(self) -> None:
        self._is_on = False

    def note(self, trouble: str) -> None:
        if trouble and not self._is_on:
            logger.warning("Waiting for the job tables: %s", trouble)
        elif self._is_on and not trouble:
            logger.warning("The job tables can be used again.")
        self._is_on = bool(trouble)
