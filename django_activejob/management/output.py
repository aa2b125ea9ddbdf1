"""Jobs as JSON-ready data, and that data as text for a terminal."""
from datetime import datetime
from textwrap import indent
from typing import Any, Collection, Iterator, Sequence

from django_activejob import operations
from django_activejob.arguments.preview import as_text
from django_activejob.core import clock
from django_activejob.management.terminal import bar, cell, table
from django_activejob.models import JobRecord, State
from django_activejob.text import counted, printable, shorten

Data = dict[str, Any]

_SUMMARY_FIELDS = (
    "job_id",
    "job_class",
    "queue_name",
    "priority",
    "state",
    "executions",
    "enqueued_at",
    "scheduled_at",
    "started_at",
    "finished_at",
    "error_class",
    "error_message",
)
_ATTEMPT_FIELDS = (
    "number",
    "failed_at",
    "duration",
    "process",
    "error_class",
    "error_message",
    "traceback",
)


def summary(record: JobRecord, cancelled: Collection[str]) -> Data:
    awaits_a_retry = record.state == State.RETRYING and not record.finished_at
    attempts = fields_of(record, ("attempts_used", "attempts_allowed"))
    return {
        **fields_of(record, _SUMMARY_FIELDS),
        **(attempts if awaits_a_retry else dict.fromkeys(attempts)),
        "is_cancelling": record.state == State.RUNNING and record.job_id in cancelled,
    }


def in_full(record: JobRecord) -> Data:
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


def health_lines(data: Data) -> Iterator[str]:
    processes = counted(data["fetching_processes"], "process", "processes")
    yield f"Healthy: {processes} fetching on this host." if data["healthy"] else "Unhealthy."
    yield from filter(None, [data["warning"]])


def list_lines(jobs: Sequence[Data]) -> Iterator[str]:
    if not jobs:
        yield "No job matches."
        return
    rows = [
        [
            *(job[name] for name in ("job_id", "job_class", "queue_name")),
            _state_of(job),
            job["executions"],
            job["finished_at"] or job["scheduled_at"],
            shorten(error_of(job), 60),
        ]
        for job in jobs
    ]
    yield from table(["ID", "JOB", "QUEUE", "STATE", "RUNS", "DUE OR ENDED", "ERROR"], rows)


def job_lines(job: Data) -> Iterator[str]:
    shown = {**job, "state": _state_of(job)}
    facts = [(name, shown[name]) for name in (*_SUMMARY_FIELDS[:-2], "locale", "timezone")]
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


def fields_of(source: object, names: Sequence[str]) -> Data:
    values = {name: getattr(source, name) for name in names}
    return {
        name: clock.to_utc(value) if isinstance(value, datetime) else value
        for name, value in values.items()
    }


def _state_of(job: Data) -> str:
    if job["attempts_allowed"]:
        return f"{job['state']} ({job['attempts_used']} of {job['attempts_allowed']})"
    return "cancelling" if job["is_cancelling"] else job["state"]


def error_of(job: Data) -> str:
    return ": ".join(
        filter(None, [shorten(job["error_class"].rpartition(".")[2], 35), job["error_message"]])
    )
