"""``jobs show``."""
from textwrap import indent
from typing import Iterator

from django.core.management.base import CommandParser

from django_activejob import operations
from django_activejob.arguments.preview import as_text
from django_activejob.management.actions.base import Action, add_json_option
from django_activejob.management.actions.job_data import (
    SUMMARY_FIELDS,
    Data,
    fields_of,
    state_of,
    summary,
)
from django_activejob.management.terminal import bar, cell, table
from django_activejob.models import JobRecord
from django_activejob.text import printable

_ATTEMPT_FIELDS = (
    "number",
    "failed_at",
    "duration",
    "process",
    "error_class",
    "error_message",
    "traceback",
)


class Show(Action):
    help = "Show a job's arguments and attempts."

    @classmethod
    def add_arguments(cls, parser: CommandParser) -> None:
        add_json_option(parser)
        parser.add_argument("id")

    def run(self) -> None:
        self.print(_in_full(operations.find(self.options["id"])), _lines)


def _in_full(record: JobRecord) -> Data:
    details = operations.details_of(record)
    return {
        **summary(record, operations.cancelled_jobs()),
        **fields_of(details, ("locale", "timezone", "metadata", "result", "attempt_count")),
        **fields_of(details, ("progress", "raw_text")),
        "enqueued_by": details.enqueued_by
        and fields_of(details.enqueued_by, ("job_class", "job_id")),
        "batch": details.batch and fields_of(details.batch, ("batch_id", "description")),
        "arguments": [each._asdict() for each in details.arguments],
        "attempts": [fields_of(each, _ATTEMPT_FIELDS) for each in details.attempts],
    }


def _lines(job: Data) -> Iterator[str]:
    shown = {**job, "state": state_of(job)}
    facts = [(name, shown[name]) for name in (*SUMMARY_FIELDS[:-2], "locale", "timezone")]
    facts.append(("enqueued_by", " ".join((job["enqueued_by"] or {}).values())))
    facts.append(("error", ": ".join(filter(None, [job["error_class"], job["error_message"]]))))
    facts.append(("progress", job["progress"] and bar(**job["progress"])))
    facts.append(("batch", job["batch"] and " ".join(job["batch"].values())))
    facts += [
        (name, as_text(job[name])) for name in ("metadata", "result") if job[name] is not None
    ]
    yield from table(None, [fact for fact in facts if fact[1] not in (None, "")])
    if job["arguments"]:
        yield "\nArguments"
        rows = [("", each["name"] or "-", as_text(each["value"])) for each in job["arguments"]]
        yield from table(None, rows)
    if job["raw_text"]:
        yield f"\nAs it was delivered\n{indent(job['raw_text'], '  ')}"
    for attempt in job["attempts"]:
        when, process = cell(attempt["failed_at"]), cell(attempt["process"])
        yield f"\nAttempt {attempt['number']} failed at {when}, on {process}"
        yield indent(printable(attempt["traceback"]).rstrip(), "  ")
    if hidden := job["attempt_count"] - len(job["attempts"]):
        yield f"\nEarlier attempts not shown: {hidden}"
