"""The INSERT that enqueues. It is plain SQL because building it with the ORM takes far longer."""
from contextlib import suppress
from datetime import datetime
from typing import Any, Callable, NamedTuple, Sequence

from django import db
from django.db import transaction

from django_activejob.adapters.batching import batches
from django_activejob.arguments import wire
from django_activejob.core import clock
from django_activejob.core.job import ApplicationJob
from django_activejob.models import JobRecord
from django_activejob.models.base import job_connection, job_transaction
from django_activejob.models.fields import time_for_column

ROWS_PER_STATEMENT = 110  # Old SQLite takes 999 parameters.


class Row(NamedTuple):
    job_id: str
    job_class: str
    queue_name: str
    priority: int
    state: str
    payload: str
    enqueued_at: datetime
    scheduled_at: datetime


_INTO = (
    f"{JobRecord._meta.db_table} ({', '.join(Row._fields)}, leased_until, "
    "worker, executions, error_class, error_message, encoded_result, counters) VALUES "
)
_VALUES = f"({'%s, ' * len(Row._fields)}%s, {{worker}}, 0, '', '', '', '')"
_QUEUED_VALUES = _VALUES.format(worker="NULL")
_UNSENT_VALUES = _VALUES.format(worker=JobRecord.UNSENT)


def rows_for(jobs: Sequence[ApplicationJob]) -> list[Row]:
    rows = []
    for job in jobs:
        payload = job.serialize()
        now = job.enqueued_at or clock.now()
        due = max(clock.to_utc(job.scheduled_at), now) if job.scheduled_at else now
        rows.append(
            Row(
                job.job_id.replace("-", ""),
                job.job_name,
                payload["queue_name"],
                payload["priority"],
                "scheduled" if due > now else "queued",
                wire.dumps(payload),
                now,
                due,
            )
        )
    return rows


def insert(rows: Sequence[Row]) -> None:
    """All of the rows or none."""
    _insert(rows, lambda count: f"INSERT INTO {_INTO}{', '.join([_QUEUED_VALUES] * count)}")


def insert_unsent(rows: Sequence[Row], leased_until: datetime | None) -> None:
    """For a broker. A job may have a row already, if a send that went unanswered did arrive."""
    ops = job_connection().ops
    start, end = ops.insert_statement(True), ops.ignore_conflicts_suffix_sql(True)
    _insert(
        rows,
        lambda count: f"{start} {_INTO}{', '.join([_UNSENT_VALUES] * count)} {end}",
        leased_until,
    )


def with_a_second_try(write: Callable[[], None]) -> None:
    """For when the caller cannot try again, and an idle connection may just have been dropped."""
    try:
        write()
    except (db.OperationalError, db.InterfaceError):
        with suppress(db.Error):
            job_connection().close()
        write()


def _insert(
    rows: Sequence[Row], statement: Callable[[int], str], leased_until: datetime | None = None
) -> None:
    connection = job_connection()
    lease = leased_until and time_for_column(leased_until, connection)
    alone: Any = transaction.mark_for_rollback_on_error
    with alone(connection.alias) if len(rows) == 1 else job_transaction():
        for batch in batches(rows, _size_of, ROWS_PER_STATEMENT):
            parameters: list[Any] = []
            for *fields, enqueued_at, scheduled_at in batch:
                parameters += fields
                parameters.append(time_for_column(enqueued_at, connection))
                parameters += [time_for_column(scheduled_at, connection), lease]
            with connection.cursor() as cursor:
                cursor.execute(statement(len(batch)), parameters)


def _size_of(row: Row) -> int:
    return len(row.payload)
