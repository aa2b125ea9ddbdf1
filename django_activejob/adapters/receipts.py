"""Write what a run came to into its job's row."""
import json
import os
import socket
import uuid
from datetime import datetime
from typing import Any, Callable, NamedTuple, Sequence, TypeVar

from django import db
from django.db.models import F, Q

from django_activejob.arguments import wire
from django_activejob.arguments.encoding import Encoder
from django_activejob.core import clock, events, payloads
from django_activejob.core.job import ApplicationJob
from django_activejob.core.outcome import Outcome, State
from django_activejob.core.payloads import Payload
from django_activejob.core.reports import Reporter
from django_activejob.models import Attempt, JobRecord
from django_activejob.models.base import job_transaction

T = TypeVar("T")

_NO_ERROR = {"error_class": "", "error_message": "", "counters": "", "deaths": None}
_TEXTS = ("error_class", "error_message", "traceback")
_COUNTERS = ("exception_executions", "unreadable_since")


class Hold(NamedTuple):
    """A worker's right to a row. Once the row has moved on, writes through it change nothing."""

    pk: int
    worker: int
    executions: int


class Receipt(NamedTuple):
    changes: dict[str, Any]
    attempt: dict[str, Any] | None = None

    def in_ascii(self) -> "Receipt":
        """For a database whose encoding lacks a character of the error's text."""

        def escaped(fields: dict[str, Any]) -> dict[str, Any]:
            return {
                name: value.encode("ascii", "backslashreplace").decode()
                if name in _TEXTS
                else value
                for name, value in fields.items()
            }

        return Receipt(escaped(self.changes), self.attempt and escaped(self.attempt))


# Writes a receipt, and says whether this run still had the right to.
Store = Callable[[Receipt], bool]


def receipt_for(outcome: Outcome) -> Receipt:
    job = outcome.job
    changes: dict[str, Any] = {
        **_NO_ERROR,
        "state": outcome.state,
        "executions": job.executions,
        "worker": None,
    }
    if outcome.state is State.RETRYING:
        changes.update(_for_next_run(job), scheduled_at=outcome.retry_at)
    else:
        changes["finished_at"] = clock.now()
    if outcome.state is State.FINISHED:
        return Receipt({**changes, "encoded_result": _encoded_result(outcome)})
    if outcome.error is None:
        return Receipt(changes)
    report = Reporter(job).report(outcome.error, outcome.handler_error)
    changes.update(error_class=report.error_class, error_message=report.error_message)
    attempt = {
        **report._asdict(),
        "number": job.executions,
        "failed_at": clock.now(),
        "duration": outcome.duration,
        "process": f"{socket.gethostname()}:{os.getpid()}",
    }
    return Receipt(changes, None if outcome.postponed else attempt)


def store(receipts: Sequence[tuple[Hold, Receipt]]) -> int:
    """Returns how many of the rows were still held."""
    stored, attempts = 0, []
    with job_transaction():
        for hold, receipt in receipts:
            if JobRecord.objects.filter(**hold._asdict()).update(**receipt.changes):
                stored += 1
                if receipt.attempt:
                    attempts.append(Attempt(record_id=hold.pk, **receipt.attempt))
        Attempt.objects.bulk_create(attempts, batch_size=20)
    return stored


def store_plain_finishes(pks: Sequence[int], worker: int) -> None:
    """One statement for all the jobs that just succeeded and keep no result."""
    JobRecord.objects.filter(pk__in=pks, worker=worker).update(
        **_NO_ERROR,
        state=State.FINISHED,
        executions=F("executions") + 1,
        finished_at=clock.now(),
        worker=None,
    )


def store_in_new_row(payload: Payload, receipt: Receipt, text: str | None = None) -> bool:
    """For a job that came from a broker with no row. False if another delivery came first.

    ``text`` is what was delivered, if that was no payload.
    """
    now, job_id = clock.now(), as_uuid(payload["job_id"])
    row = {
        "job_class": payload["job_class"],
        "queue_name": payload["queue_name"],
        "priority": payload["priority"],
        "executions": payload["executions"],
        "payload": as_text(payload) if text is None else text,
        "enqueued_at": _enqueued_at(payload) or now,
        "scheduled_at": now,
        **receipt.changes,
    }
    # Its sender may still have a row for it, which it is about to delete or to send again.
    is_senders = Q(worker__lt=JobRecord.ELSEWHERE, executions=0, deaths=None)
    with job_transaction():
        while True:
            record, is_ours = JobRecord.objects.get_or_create(job_id=job_id, defaults=row)
            found = JobRecord.objects.filter(pk=record.pk)
            is_ours = is_ours or bool(found.filter(is_senders).update(**receipt.changes))
            if is_ours and receipt.attempt:
                Attempt.objects.create(record=record, **receipt.attempt)
            if is_ours or found.select_for_update().values_list("pk"):
                return is_ours


def in_any_encoding(write: Callable[[Callable[[Receipt], Receipt]], T]) -> T:
    """``write`` passes each receipt through the function that it is given."""
    try:
        return write(lambda receipt: receipt)
    except db.DataError:
        return write(Receipt.in_ascii)


def as_text(data: Any) -> str:
    if isinstance(data, bytes):
        return data.decode(errors="backslashreplace")
    if isinstance(data, str):
        return data
    return json.dumps(data, default=repr, skipkeys=True, separators=(",", ":"))


def _enqueued_at(payload: Payload) -> datetime | None:
    try:
        return payloads.read_time(payload.get("enqueued_at"))
    except (ValueError, OverflowError):
        return None


def as_uuid(job_id: str) -> uuid.UUID:
    try:
        return uuid.UUID(job_id)
    except ValueError:
        return uuid.uuid5(uuid.NAMESPACE_OID, ascii(job_id))


def _for_next_run(job: ApplicationJob) -> dict[str, Any]:
    payload = job.serialize()
    changes = {
        "queue_name": payload["queue_name"],
        "priority": payload["priority"],
        "counters": wire.dumps({name: payload.get(name) for name in _COUNTERS}),
    }
    if "metadata" in payload:
        changes["payload"] = wire.dumps(payload)
    return changes


def _encoded_result(outcome: Outcome) -> str:
    job = outcome.job
    if not job.track_status or outcome.result is None:
        return ""
    try:
        return wire.dumps(Encoder(job.job_name).encode(outcome.result, "the result"))
    except BaseException as error:
        # The work is done, and failing the job would invite someone to do it again.
        events.warn(
            job, "result_dropped", "Kept no result for %s: %s", Reporter(job).headline(error)
        )
        return ""
