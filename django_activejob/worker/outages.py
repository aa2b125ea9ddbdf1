"""Ride out a database that is down, and say so once."""
from contextlib import suppress
from types import TracebackType

from django import db

from django_activejob.core.events import logger
from django_activejob.text import one_line


class Outage:
    """Swallows database errors in its ``with`` block."""

    RETRY_AFTER = 0.5

    def __init__(self) -> None:
        self.is_on = False

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> bool:
        if error is None:
            if self.is_on:
                logger.warning("The job tables can be used again.")
            self.is_on = False
            return False
        if not isinstance(error, db.Error):
            return False
        if not self.is_on:
            logger.warning("Waiting for the job tables: %s", one_line(str(error).strip()))
        self.is_on = True
        with suppress(db.Error):
            db.connections.close_all()
        return True
