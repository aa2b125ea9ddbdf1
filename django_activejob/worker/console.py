"""Print the job log whatever ``DEBUG`` is, and print no line twice."""
import logging
import sys
from typing import Iterator

from django.utils.log import RequireDebugTrue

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


def print_job_log(verbosity: int) -> None:
    for handler in logger.handlers[:]:
        if isinstance(handler, _Console):
            logger.removeHandler(handler)
    projects_own = []
    for handler in _console_handlers():
        if any(isinstance(each, RequireDebugTrue) for each in handler.filters):
            handler.addFilter(_is_not_ours)  # Django's stock one, which prints no time or level.
        else:
            projects_own.append(handler)
    logger.addHandler(_Console(projects_own))
    if verbosity == 0:
        logger.setLevel(logging.WARNING)
    elif logger.level == logging.NOTSET:
        logger.setLevel(logging.INFO)
    logger.disabled = False  # A LOGGING with disable_existing_loggers may have done that.


def _is_not_ours(record: logging.LogRecord) -> bool:
    return record.name != logger.name


def _console_handlers() -> Iterator[logging.Handler]:
    current: logging.Logger | None = logger
    while current:
        for handler in current.handlers:
            if getattr(handler, "stream", None) in (sys.stdout, sys.stderr):
                yield handler
        current = current.parent if current.propagate else None
