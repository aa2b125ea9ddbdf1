"""Ride out a database that is down."""
from contextlib import suppress
from types import TracebackType

from django import db

from django_activejob.text import one_line


class Outage:
    """Swallows database errors in its ``with`` block. The supervisor reports them, once for all."""

    def __init__(self) -> None:
        self.is_on = False
        self.trouble = ""

    @property
    def retry_after(self) -> float:
        return 0.25 if self.trouble else 0

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> bool:
        db.reset_queries()
        if error is None:
            self.is_on, self.trouble = False, ""
            return False
        if not isinstance(error, db.Error):
            return False
        # A single error is more likely a connection that was dropped while it lay idle.
        if self.is_on:
            self.trouble = one_line(" ".join(str(error).split())) or type(error).__name__
        self.is_on = True
        with suppress(db.Error):
            db.connections.close_all()
        return True
