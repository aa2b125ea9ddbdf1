"""The options that pick jobs for ``list``, ``retry`` and ``discard``."""
from typing import Any, Iterator

from django.core.management.base import CommandParser
from django.db.models import QuerySet

from django_activejob import operations
from django_activejob.models import State
from django_activejob.text import counted

FILTERS = {
    "state": f"One of {', '.join(State.values)}.",
    "queue": "A queue's name.",
    "job": "A job's name, or its last part.",
    "error": "Any part of the error's class or message.",
}


def add_filters(parser: CommandParser) -> None:
    for name, text in FILTERS.items():
        parser.add_argument(f"--{name}", help=text)


def matching(options: dict[str, Any]) -> QuerySet:
    return operations.matching(**{name: options[name] for name in FILTERS})


def remarks_on_jobs_without_rows(state: str | None) -> Iterator[str]:
    """No filter can find those."""
    status = operations.Status()
    for each in (State.QUEUED, State.SCHEDULED, State.RUNNING):
        if state in (None, each) and (count := status.without_a_row(each)):
            yield f"Left out, having no row: {counted(count, f'{each} job')}."
    if state in (None, State.QUEUED, State.SCHEDULED):
        yield from (problem.text for problem in status.outages())
