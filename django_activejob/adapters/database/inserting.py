"""The INSERT that enqueues. It is plain SQL because building it with the ORM takes far longer."""
from datetime import datetime
from typing import Any, Iterator, NamedTuple, Sequence

from django.db import transaction

from django_activejob.arguments import wire
from django_activejob.core import clock
from django_activejob.core.job import ApplicationJob
from django_activejob.models import JobRecord
from django_activejob.models.base import job_connection, job_transaction
from django_activejob.models.fields import time_for_column

ROWS_PER_STATEMENT = 120  # Old SQLite takes 999 parameters.
BYTES_PER_STATEMENT = 1_000_000


class Row(NamedTuple):
    job_id: str
    job_class: str
    queue_name: str
    priority: int
    state: str
    payload: str
    enqueued_at: datetime
    scheduled_at: datetime


_INSERT = (
    f"INSERT INTO {JobRecord._meta.db_table} ({', '.join(Row._fields)}, "
    "executions, error_class, error_message, encoded_result, counters) VALUES "
)
_VALUES = f"({'%s, ' * len(Row._fields)}0, '', '', '', '')"


def rows_for(jobs: Sequence[ApplicationJob]) -> list[Row]:
    rows = []
    for job in jobs:
        job.provider_job_id = job.job_id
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
    connection = job_connection()
    if len(rows) == 1:
        with transaction.mark_for_rollback_on_error(connection.alias):
            _insert(connection, rows)
    else:
        with job_transaction():
            for batch in _batches(rows):
                _insert(connection, batch)


def _insert(connection: Any, rows: Sequence[Row]) -> None:
    parameters: list[Any] = []
    for *fields, enqueued_at, scheduled_at in rows:
        parameters += fields
        parameters.append(time_for_column(enqueued_at, connection))
        parameters.append(time_for_column(scheduled_at, connection))
    with connection.cursor() as cursor:
        cursor.execute(_INSERT + ", ".join([_VALUES] * len(rows)), parameters)


def _batches(rows: Sequence[Row]) -> Iterator[list[Row]]:
    batch: list[Row] = []
    size = 0
    for row in rows:
        size += len(row.payload)
        if batch and (len(batch) == ROWS_PER_STATEMENT or size > BYTES_PER_STATEMENT):
            yield batch
            batch, size = [], len(row.payload)
        batch.append(row)
    yield batch
