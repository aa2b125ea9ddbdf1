"""The INSERT that enqueues. It is plain SQL because building it with the ORM takes far longer."""
from contextlib import nullcontext, suppress
from datetime import datetime
from typing import Any, Callable, NamedTuple, Sequence, TypeVar

from django import db

from django_activejob.adapters.database import notices
from django_activejob.arguments import wire
from django_activejob.batching import MOST_PARAMETERS, batches
from django_activejob.core import clock
from django_activejob.core.job import ApplicationJob
from django_activejob.core.payloads import Payload
from django_activejob.models import JobRecord
from django_activejob.models.base import job_connection, job_transaction
from django_activejob.models.fields import time_for_column
from django_activejob.text import shorten

T = TypeVar("T")


class Row(NamedTuple):
    job_id: str
    job_class: str
    queue_name: str
    priority: int
    state: str
    payload: str
    enqueued_at: datetime
    scheduled_at: datetime


_BLANK = ("executions", "error_class", "error_message", "encoded_result", "counters")
_COLUMNS = ", ".join([*Row._fields, *_BLANK])
_VALUES = f"{'%s, ' * len(Row._fields)}0, '', '', '', ''"
_INTO_THE_QUEUE = f"{JobRecord._meta.db_table} ({_COLUMNS}) VALUES {{}}"
_INTO_THE_OUTBOX = f"{JobRecord._meta.db_table} ({_COLUMNS}, leased_until, worker) VALUES {{}}"
_ONE_STATEMENT: Any = nullcontext()


def rows_for(jobs: Sequence[ApplicationJob]) -> list[Row]:
    return [row_for(job.serialize(), job.enqueued_at, job.scheduled_at) for job in jobs]


def row_for(payload: Payload, enqueued_at: datetime | None, scheduled_at: datetime | None) -> Row:
    now = enqueued_at or clock.now()
    due = max(clock.to_utc(scheduled_at), now) if scheduled_at else now
    return Row(
        payload["job_id"].replace("-", ""),
        payload["job_class"],
        payload["queue_name"],
        payload["priority"],
        "scheduled" if due > now else "queued",
        wire.dumps(payload),
        now,
        due,
    )


def insert(rows: Sequence[Row]) -> None:
    """All of the rows or none."""
    connection = job_connection()
    _insert(connection, rows, f"INSERT INTO {_INTO_THE_QUEUE}", f"({_VALUES})")
    if queues := {row.queue_name for row in rows if row.state == "queued"}:
        notices.announce(connection, queues)


def insert_unsent(rows: Sequence[Row], leased_until: datetime | None) -> None:
    """For a broker. A job may have a row already, if a send that went unanswered did arrive."""
    connection = job_connection()
    ops = connection.ops
    start, end = ops.insert_statement(True), ops.ignore_conflicts_suffix_sql(True)
    if connection.vendor == "mysql":  # IGNORE takes a shared lock, which deadlocks as it grows.
        start, end = "INSERT INTO", "ON DUPLICATE KEY UPDATE id = id"
    values = f"({_VALUES}, %s, {JobRecord.UNSENT})"
    lease = leased_until and time_for_column(leased_until, connection)
    _insert(connection, rows, f"{start} {_INTO_THE_OUTBOX} {end}", values, lease)


def with_a_second_try(step: Callable[[], T]) -> T:
    """For when the caller cannot try again, and an idle connection may just have been dropped."""
    try:
        return step()
    except (db.OperationalError, db.InterfaceError):
        with suppress(db.Error):
            job_connection().close()
        return step()


def _insert(connection: Any, rows: Sequence[Row], statement: str, values: str, *more: Any) -> None:
    """``values`` stands for one row, and takes ``more`` after the row's own fields."""
    try:
        with _ONE_STATEMENT if len(rows) == 1 else job_transaction(), connection.cursor() as cursor:
            for batch in batches(rows, _size_of, MOST_PARAMETERS // values.count("%s")):
                parameters: list[Any] = []
                for row in batch:
                    due = enqueued = time_for_column(row.enqueued_at, connection)
                    if row.scheduled_at is not row.enqueued_at:
                        due = time_for_column(row.scheduled_at, connection)
                    parameters += (*row[:-2], enqueued, due, *more)
                cursor.execute(statement.format(", ".join([values] * len(batch))), parameters)
                if len(batch) > 1 and connection.queries_logged:  # DEBUG would keep 500 MB of them.
                    logged = connection.queries_log[-1]
                    logged["sql"] = shorten(logged["sql"] or "", 1000)
    except Exception:
        connection.needs_rollback |= connection.in_atomic_block  # As after a failed save().
        raise


def _size_of(row: Row) -> int:
    return len(row.payload)
