"""Write what a run came to into its job's row."""
import json
import uuid
from typing import Any, Callable, NamedTuple, Sequence, TypeVar

from django import db

from django_activejob.arguments import wire
from django_activejob.arguments.encoding import Encoder
from django_activejob.core import clock, events, hooks, payloads
from django_activejob.core.error_reports import Reporter
from django_activejob.core.job import ApplicationJob
from django_activejob.core.outcome import Outcome, State
from django_activejob.errors import JobCancelled
from django_activejob.models import Attempt, JobRecord, bulk
from django_activejob.models.base import job_connection, job_transaction
from django_activejob.models.fields import time_for_column
from django_activejob.processes import process_name

T = TypeVar("T")

_NO_ERROR = {"error_class": "", "error_message": "", "counters": "", "deaths": None}
_FINISH = f"""
    UPDATE {JobRecord._meta.db_table}
    SET state = 'finished', executions = executions + 1, finished_at = %s, worker = NULL,
        process = %s, {', '.join(f'{name} = %s' for name in _NO_ERROR)}
    WHERE id IN ({{ids}}) AND worker = %s
"""
_PUT_BACK = (State.QUEUED, State.BLOCKED)
_TEXTS = ("error_class", "error_message", "traceback")
_COUNTERS = ("exception_executions", "unreadable_since")
_dumps = json.JSONEncoder(default=repr, skipkeys=True, separators=(",", ":")).encode


class Hold(NamedTuple):
    """A worker's right to a row. Once the row has moved on, writes through it change nothing."""

    pk: int
    worker: int
    executions: int


HOLD_COLUMNS = ("id", "worker", "executions")


class Receipt(NamedTuple):
    changes: dict[str, Any]
    attempt: dict[str, Any] | None = None
    ending: hooks.Ending | None = None  # For a job under flow control.

    def in_ascii(self) -> "Receipt":
        """For EUC_JP, in which PostgreSQL lacks a few of the characters that Python has."""

        def escaped(fields: dict[str, Any]) -> dict[str, Any]:
            return {
                name: value.encode("ascii", "backslashreplace").decode()
                if name in _TEXTS
                else value
                for name, value in fields.items()
            }

        return Receipt(escaped(self.changes), self.attempt and escaped(self.attempt), self.ending)


# Writes a receipt, and says whether this run still had the right to.
Store = Callable[[Receipt], bool]


def receipt_for(outcome: Outcome) -> Receipt:
    job, state = outcome.job, outcome.state
    receipt = _for_a_job_put_back(outcome) if state in _PUT_BACK else _for_a_run(outcome)
    if job._flow_progress:
        receipt.changes.update(job._flow_progress.last_columns(state))
    if not is_under_flow_control(job):
        return receipt
    has_failed = state is State.FAILED or isinstance(outcome.error, JobCancelled)
    ending = hooks.Ending(as_uuid(job.job_id).hex, state, has_failed, payloads.marks_of(job))
    return receipt._replace(ending=ending)


def is_under_flow_control(job: ApplicationJob) -> bool:
    """One that Rails has enqueued, or older code, has no marks."""
    return bool(job._flow_controls) or payloads.MARKS in payloads.of(job)


def _for_a_job_put_back(outcome: Outcome) -> Receipt:
    return Receipt({"state": outcome.state, "worker": None, "started_at": None})


def _for_a_run(outcome: Outcome) -> Receipt:
    job = outcome.job
    changes: dict[str, Any] = {
        **_NO_ERROR,
        "state": outcome.state,
        "executions": job.executions,
        "worker": None,
    }
    if outcome.state is State.RETRYING:
        changes.update(_for_next_run(job), scheduled_at=outcome.retry_at)
        used, allowed = (count and min(count, 2**31 - 1) for count in outcome.attempts)
        changes.update(attempts_used=used, attempts_allowed=allowed)
    else:
        changes["finished_at"] = clock.now()
    if outcome.state is State.FINISHED:
        changes.update(encoded_result=_encoded_result(outcome), process=process_name())
        if job._forgets_arguments:
            changes["payload"] = wire.dumps({**payloads.of(job), "arguments": []})
        return Receipt(changes)
    if outcome.error is None:
        return Receipt(changes)
    report = Reporter(job).report(outcome.error, outcome.handler_error)
    changes.update(error_class=report.error_class, error_message=report.error_message)
    attempt = {
        **report._asdict(),
        "number": job.executions,
        "failed_at": clock.now(),
        "duration": outcome.duration,
        "process": process_name(),
    }
    return Receipt(changes, None if outcome.postponed else attempt)


def store(receipts: Sequence[tuple[Hold, Receipt]]) -> int:
    """Returns how many of the rows were still held."""
    with job_transaction():
        pks = [hold.pk for hold, receipt in receipts if receipt.attempt or receipt.ending]
        locked = set(bulk.lock(JobRecord, "id", pks, HOLD_COLUMNS) if pks else ())
        held = [(hold.pk, receipt) for hold, receipt in receipts if hold in locked]
        bulk.insert(Attempt, [{"record_id": pk, **r.attempt} for pk, r in held if r.attempt])
        changes = [
            bulk.Change(pk, {"worker": worker, "executions": executions}, receipt.changes)
            for (pk, worker, executions), receipt in receipts
        ]
        count = bulk.update(JobRecord, changes)
        if endings := [receipt.ending for _, receipt in held if receipt.ending]:
            hooks.flow.note_endings(endings)
        return count


def store_through(hold: Hold, receipt: Receipt) -> bool:
    return bool(store([(hold, receipt)]))


def store_plain_finishes(pks: Sequence[int], worker: int) -> None:
    """One statement for all the jobs that just succeeded and keep no result."""
    connection = job_connection()
    with connection.cursor() as cursor:
        statement = _FINISH.format(ids=", ".join(map(str, pks)))
        now = time_for_column(clock.now(), connection)
        cursor.execute(statement, [now, process_name(), *_NO_ERROR.values(), worker])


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
    return _dumps(data)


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
