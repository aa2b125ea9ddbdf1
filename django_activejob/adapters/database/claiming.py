"""Find the most urgent queued rows, and take them for one worker.

Every statement here walks the one ``ready`` index from a known point, so its cost does not grow
with the table, nor with the jobs that wait in queues which this worker does not serve.
"""
import json
import uuid
from itertools import accumulate, starmap
from typing import Any, Collection, Iterable, Iterator, NamedTuple, Sequence

from django.db.models import Q, QuerySet
from django.db.models.functions import Length

from django_activejob.adapters.database import recovery
from django_activejob.core import clock, receiving
from django_activejob.core.job import ApplicationJob
from django_activejob.core.queues import PRIORITIES, QueuePattern
from django_activejob.models import JobRecord, State
from django_activejob.models.base import job_connection
from django_activejob.models.fields import time_for_column
from django_activejob.models.job_record import READY_INDEX
from django_activejob.models.locking import (
    can_skip_locked_rows,
    locked,
    queue_transaction,
    unplanned,
)

BYTES_PER_BATCH = 20_000_000
_SMALL_PAYLOAD = 10_000  # A larger one is read only once it is known to fit in the batch.

_TABLE = JobRecord._meta.db_table
_QUEUED = "FROM {table} WHERE state = 'queued' AND worker IS NULL"

_FIRST_FROM = f"""
    SELECT priority, scheduled_at, queue_name {_QUEUED} AND queue_name {{comparison}} %s
    ORDER BY {{worker}} queue_name, priority, scheduled_at, id LIMIT 1
"""
_LOCK = f"""
    SELECT id, job_id, queue_name, priority, executions, counters,
        {{size}}, CASE WHEN {{size}} <= {_SMALL_PAYLOAD} THEN payload END, deaths
    {_QUEUED} AND queue_name = %s AND priority <= %s
    ORDER BY {{worker}} priority, scheduled_at, id LIMIT %s {{lock}}
"""
_TAKE = f"UPDATE {_TABLE} SET state = 'running', worker = %s, started_at = %s WHERE id IN ({{ids}})"


class Claim(NamedTuple):
    pk: int
    job_id: Any
    queue_name: str
    priority: int
    executions: int
    counters: str
    size: int
    payload: str
    deaths: int | None
    must_run_here: bool = False  # Whatever its class's adapter is.

    @property
    def ticket(self) -> int:
        return self.pk

    def job(self) -> ApplicationJob:
        """The columns outrank the payload, which is as it was enqueued."""
        job_id = self.job_id if isinstance(self.job_id, uuid.UUID) else uuid.UUID(str(self.job_id))
        fields = {
            "job_id": str(job_id),
            "queue_name": self.queue_name,
            "priority": self.priority,
            "executions": self.executions,
            "exception_executions": {},
            "unreadable_since": None,
            **(json.loads(self.counters) if self.counters else {}),
        }
        return receiving.receive(self.payload, fields)


class _Head(NamedTuple):
    """The first job in a queue."""

    priority: int
    scheduled_at: Any
    queue_name: str


def claim(pattern: QueuePattern, limit: int, worker: int) -> list[Claim]:
    """The queues whose first job has the lowest priority fill the batch, longest waiting first."""
    connection = job_connection()
    with connection.cursor() as cursor:
        heads = sorted(_heads(connection, cursor, pattern))
        while heads:  # Again only if other workers were taking all of the most urgent.
            tied = [head for head in heads if head.priority == heads[0].priority]
            # Stop short of what another queue has that is more urgent.
            up_to = heads[1].priority if heads[1:] else PRIORITIES[-1]
            if claims := _take(connection, cursor, tied, up_to, limit, worker):
                return claims
            heads = heads[len(tied) :]
    return []


def claim_suspect(patterns: Sequence[QueuePattern], worker: int) -> list[Claim]:
    """One job that has to run alone, if any waits."""
    waiting = recovery.suspects().filter(queue__in=recovery.suspects_by_queue(patterns))
    for pk in waiting.order_by("finished_at").values_list("pk", flat=True)[:10]:
        with locked(JobRecord, [pk], recovery.IS_SUSPECT) as rows:
            rows.update(
                state=State.RUNNING, worker=worker, started_at=clock.now(), finished_at=None
            )
            if claims := claims_of(rows):
                return claims
    return []


def claim_delivered(job_ids: Collection[uuid.UUID], worker: int) -> list[Claim]:
    """The rows of jobs that a broker has delivered, unless they have been run or discarded."""
    now, rows = clock.now(), JobRecord.objects.filter(job_id__in=job_ids)
    rows.filter(unplanned(Q(state=State.QUEUED))).update(
        state=State.RUNNING, worker=worker, started_at=now
    )
    return claims_of(rows.filter(worker=worker, started_at=now))


def claims_of(rows: QuerySet) -> list[Claim]:
    columns = rows.annotate(size=Length("payload")).values_list(*Claim._fields[:-1])
    return [Claim._make((*row, True)) for row in columns]


def _heads(connection: Any, cursor: Any, pattern: QueuePattern) -> Iterator[_Head]:
    """Hop from each queue to the next. It only reads, so an idle worker takes no lock."""
    name, comparison = pattern.prefix, ">=" if pattern.has_wildcard else "="
    while True:
        cursor.execute(_along_index(connection, _FIRST_FROM, comparison=comparison), [name])
        head = next(map(_Head._make, cursor.fetchall()), None)
        if head is None or not head.queue_name.startswith(pattern.prefix):
            return
        if pattern.matches(head.queue_name):
            yield head
        if not pattern.has_wildcard:
            return
        name, comparison = head.queue_name, ">"


def _take(
    connection: Any, cursor: Any, heads: Sequence[_Head], up_to: int, limit: int, worker: int
) -> list[Claim]:
    size = "LENGTH(payload)" if connection.vendor == "sqlite" else "OCTET_LENGTH(payload)"
    select = _along_index(connection, _LOCK, size=size, lock=_lock(connection))
    claims: list[Claim] = []
    with queue_transaction():
        for head in heads:
            cursor.execute(select, [head.queue_name, up_to, limit - len(claims)])
            claims += starmap(Claim, cursor.fetchall())
            if len(claims) == limit:
                break
        if claims := _with_large_payloads(cursor, claims):
            ids = _ids_of(claims)
            cursor.execute(
                _TAKE.format(ids=ids), [worker, time_for_column(clock.now(), connection)]
            )
    return claims


def how_many_fit(sizes: Iterable[int]) -> int:
    """In memory together. At least one does."""
    return max(sum(total <= BYTES_PER_BATCH for total in accumulate(sizes)), 1)


def _with_large_payloads(cursor: Any, claims: list[Claim]) -> list[Claim]:
    claims = claims[: how_many_fit(claim.size for claim in claims)]
    if large := [claim for claim in claims if claim.size > _SMALL_PAYLOAD]:
        cursor.execute(f"SELECT id, payload FROM {_TABLE} WHERE id IN ({_ids_of(large)})")
        payloads = dict(cursor.fetchall())
        return [claim._replace(payload=payloads.get(claim.pk, claim.payload)) for claim in claims]
    return claims


def _ids_of(claims: Sequence[Claim]) -> str:
    return ", ".join(str(claim.pk) for claim in claims)


def _along_index(connection: Any, select: str, **parts: str) -> str:
    """A queue outgrows its statistics in seconds, and a planner would then sort all of it."""
    if connection.vendor == "postgresql":
        # Only it has to be told of the NULL column. MariaDB would sort if it were.
        return "SET LOCAL enable_sort = off;" + select.format(
            table=_TABLE, worker="worker,", **parts
        )
    hint = "FORCE INDEX ({})" if connection.vendor == "mysql" else "INDEXED BY {}"
    return select.format(table=f"{_TABLE} {hint.format(READY_INDEX)}", worker="", **parts)


def _lock(connection: Any) -> str:
    if connection.vendor == "sqlite":  # Its transaction already holds the only write lock.
        return ""
    return "FOR UPDATE SKIP LOCKED" if can_skip_locked_rows() else "FOR UPDATE"
