"""Print the job log whatever ``DEBUG`` is, and print no line twice."""
import logging
import sys
from io import TextIOWrapper
from logging.handlers import QueueHandler
from typing import Iterator

from django.conf import settings
from django.utils.log import AdminEmailHandler, RequireDebugTrue

from django_activejob.core.events import logger


class _Console(logging.StreamHandler):
    def __init__(self, projects_own: list[logging.Handler]) -> None:
        super().__init__(sys.stdout)
        self.setFormatter(
            logging.Formatter("%(asctime)s %(process)d %(levelname)s %(message)s", "%F %T")
        )
        self.addFilter(
            lambda record: not any(
                record.levelno >= each.level and each.filter(record) for each in projects_own
            )
        )


def escape_what_stdout_cannot_encode() -> None:
    """As standard error does."""
    if isinstance(sys.stdout, TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")


def print_job_log(verbosity: int) -> None:
    escape_what_stdout_cannot_encode()
    for handler in logger.handlers[:]:
        if isinstance(handler, _Console):
            logger.removeHandler(handler)
    projects_own = []
    for handler in _handlers(logger):
        is_console = _is_console(handler)
        if is_console and any(isinstance(each, RequireDebugTrue) for each in handler.filters):
            handler.addFilter(_is_not_ours)  # Django's stock one, which prints no time or level.
        elif is_console:
            projects_own.append(handler)
        elif type(handler) is AdminEmailHandler and not settings.ADMINS:
            handler.addFilter(_is_not_ours)  # It would spend milliseconds on a mail to nobody.
    logger.addHandler(_Console(projects_own))
    if verbosity == 0:
        logger.setLevel(logging.WARNING)
    elif logger.level == logging.NOTSET:
        logger.setLevel(logging.INFO)
    logger.disabled = False  # A LOGGING with disable_existing_loggers may have done that.


def print_log_of(library: str) -> None:
    """Its warnings and errors, or whatever level the project has given its logger."""
    theirs = logging.getLogger(library)
    theirs.addHandler(_Console(list(filter(_is_console, _handlers(theirs)))))


def is_queued() -> bool:
    return any(isinstance(handler, QueueHandler) for handler in _handlers(logger))


def _is_console(handler: logging.Handler) -> bool:
    return getattr(handler, "stream", None) in (sys.stdout, sys.stderr)


def _is_not_ours(record: logging.LogRecord) -> bool:
    return record.name != logger.name


def _handlers(current: logging.Logger | None) -> Iterator[logging.Handler]:
    while current:
        yield from current.handlers
        current = current.parent if current.propagate else None
