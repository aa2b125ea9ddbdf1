"""A job as the hash that ActiveJob puts on the wire, and the keys that this package adds."""
import secrets
from datetime import datetime
from typing import TYPE_CHECKING, Any

from django_activejob.arguments.times import parse_datetime
from django_activejob.core import clock
from django_activejob.errors import EnqueueError

if TYPE_CHECKING:
    from django_activejob.core.job import ApplicationJob

Payload = dict[str, Any]

# In the payload of a job that a broker has, while its row waits for its end.
HAS_RECORD = "has_record"
# In a payload that stands for what was on a Sidekiq queue, and is no job of this project's.
FOREIGN_ENTRY = "foreign_entry"
# In one that stands for a damaged payload.
RAW_TEXT = "raw_text"
# In that of a job which another has enqueued.
ENQUEUED_BY = "enqueued_by"
# In that of a job under flow control: a dict of what its controls have written.
MARKS = "flow"
# In that of a job which runs in its caller, and has no row to keep this.
CHECKPOINT = "checkpoint"


def of(job: "ApplicationJob") -> Payload:
    """The payload of a job that has been enqueued or received."""
    if job._payload is None:  # Only a job that was never given its arguments asks for them here.
        raise EnqueueError(f"{job.job_name}.__init__ must call super().__init__(*args, **kwargs).")
    return job._payload


def marks_of(job: "ApplicationJob") -> dict[str, Any]:
    payload = of(job)
    payload[MARKS] = payload.get(MARKS) or {}
    return payload[MARKS]


def write_time(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


def mark_as_having_a_record(payload: Payload) -> None:
    """The value tells this message from any other that was sent for the same row."""
    payload[HAS_RECORD] = secrets.randbits(30) + 1


def read_time(text: str | None) -> datetime | None:
    return clock.to_utc(parse_datetime(text)) if text else None
