"""Jobs as JSON-ready data, and that data as text for a terminal."""
from datetime import datetime
from textwrap import indent
from typing import Any, Iterable, Iterator, Sequence

from django.utils import timezone

from django_activejob import operations
from django_activejob.arguments.preview import as_text
from django_activejob.core import clock
from django_activejob.models import JobRecord
from django_activejob.text import counted, one_line, printable, shorten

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


def status() -> Data:
    depths, outages = operations.queue_depths()
    return {
        "states": operations.counts_by_state(),
        "queues": [_fields(each, each._fields) for each in depths],
        "outages": outages,
        "workers": [
            _fields(each, ("hostname", "pid", "queues", "threads", "started_at"))
            for each in operations.live_workers()
        ],
    }


def summary(record: JobRecord) -> Data:
    return _fields(record, _SUMMARY_FIELDS)


def in_full(record: JobRecord) -> Data:
    details = operations.details_of(record)
    return {
        **summary(record),
        **_fields(details, ("locale", "timezone", "metadata", "result", "attempt_count")),
        "raw_text": details.raw_text,
        "arguments": [each._asdict() for each in details.arguments],
        "attempts": [_fields(each, _ATTEMPT_FIELDS) for each in details.attempts],
    }


def status_lines(data: Data) -> Iterator[str]:
    yield from _table(["STATE", "JOBS"], data["states"].items())
    if data["queues"]:
        yield ""
        yield from _table(["QUEUE", "QUEUED", "OLDEST DUE"], map(dict.values, data["queues"]))
    for outage in data["outages"]:
        yield f"\nThe jobs in a broker are not counted. {outage}"
    yield ""
    if data["workers"]:
        headings = ["WORKER", "PID", "QUEUES", "THREADS", "SINCE"]
        rows = ({**each, "queues": each["queues"] or "(dispatch only)"} for each in data["workers"])
        yield from _table(headings, map(dict.values, rows))
    else:
        yield "No worker is running. Start one with: python manage.py runjobs"


def health_lines(data: Data) -> Iterator[str]:
    processes = counted(data["fetching_processes"], "process", "processes")
    yield f"{'Healthy' if data['healthy'] else 'Unhealthy'}: {processes} fetching on this host."


def list_lines(jobs: Sequence[Data]) -> Iterator[str]:
    if not jobs:
        yield "No job matches."
        return
    rows = [
        [
            *(job[name] for name in ("job_id", "job_class", "queue_name", "state", "executions")),
            job["finished_at"] or job["scheduled_at"],
            shorten(_error(job), 60),
        ]
        for job in jobs
    ]
    yield from _table(["ID", "JOB", "QUEUE", "STATE", "RUNS", "DUE OR ENDED", "ERROR"], rows)


def job_lines(job: Data) -> Iterator[str]:
    facts = [(name, job[name]) for name in (*_SUMMARY_FIELDS[:-2], "locale", "timezone")]
    facts.append(("error", _error(job)))
    facts += [
        (name, as_text(job[name])) for name in ("metadata", "result") if job[name] is not None
    ]
    yield from _table(None, [fact for fact in facts if fact[1] not in (None, "")])
    if job["arguments"]:
        yield "\nArguments"
        rows = [("", each["name"] or "-", as_text(each["value"])) for each in job["arguments"]]
        yield from _table(None, rows)
    if job["raw_text"]:
        yield f"\nAs it was delivered\n{indent(job['raw_text'], '  ')}"
    for attempt in job["attempts"]:
        when, process = _cell(attempt["failed_at"]), _cell(attempt["process"])
        yield f"\nAttempt {attempt['number']} failed at {when}, on {process}"
        yield indent(printable(attempt["traceback"]).rstrip(), "  ")
    if hidden := job["attempt_count"] - len(job["attempts"]):
        yield f"\nEarlier attempts not shown: {hidden}"


def _fields(source: object, names: Sequence[str]) -> Data:
    values = {name: getattr(source, name) for name in names}
    return {
        name: clock.to_utc(value) if isinstance(value, datetime) else value
        for name, value in values.items()
    }


def _error(job: Data) -> str:
    return ": ".join(filter(None, [job["error_class"].rpartition(".")[2], job["error_message"]]))


def _table(headings: Sequence[str] | None, rows: Iterable[Iterable[object]]) -> Iterator[str]:
    cells = [list(map(_cell, row)) for row in ([headings, *rows] if headings else rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    for row in cells:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{timezone.localtime(value):%Y-%m-%d %H:%M:%S %Z}"
    return "-" if value is None else one_line(str(value))
