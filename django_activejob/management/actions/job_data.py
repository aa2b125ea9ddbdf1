"""Jobs as JSON-ready data, which the actions then print as it is or as text."""
from datetime import datetime
from typing import Any, Collection, Sequence

from django_activejob.core import clock
from django_activejob.models import JobRecord, State
from django_activejob.text import shorten

Data = dict[str, Any]

SUMMARY_FIELDS = (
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


def summary(record: JobRecord, cancelled: Collection[str]) -> Data:
    awaits_a_retry = record.state == State.RETRYING and not record.finished_at
    attempts = fields_of(record, ("attempts_used", "attempts_allowed"))
    return {
        **fields_of(record, SUMMARY_FIELDS),
        **(attempts if awaits_a_retry else dict.fromkeys(attempts)),
        "is_cancelling": record.state == State.RUNNING and record.job_id in cancelled,
    }


def fields_of(source: object, names: Sequence[str]) -> Data:
    values = {name: getattr(source, name) for name in names}
    return {
        name: clock.from_column(value) if isinstance(value, datetime) else value
        for name, value in values.items()
    }


def state_of(job: Data) -> str:
    if job["attempts_allowed"]:
        return f"{job['state']} ({job['attempts_used']} of {job['attempts_allowed']})"
    return "cancelling" if job["is_cancelling"] else job["state"]


def error_of(job: Data) -> str:
    return ": ".join(
        filter(None, [shorten(job["error_class"].rpartition(".")[2], 35), job["error_message"]])
    )
