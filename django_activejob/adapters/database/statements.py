"""The statements that workers send all the time, in each database's SQL.

Each walks an index from a known point, so its cost does not grow with the table, nor with the jobs
that wait in queues which this worker does not serve. No planner is left a choice.
"""
from functools import cache
from typing import NamedTuple

from django_activejob.models import JobRecord
from django_activejob.models.base import job_connection
from django_activejob.models.job_record import READY_INDEX
from django_activejob.models.locking import NO_SORTING, row_lock

SMALL_PAYLOAD = 10_000  # A larger one is read only once it is known to fit in the batch.
_TABLE = JobRecord._meta.db_table


class _Dialect(NamedTuple):
    table: str
    # ``scheduled_at`` as text that sorts, and back. A datetime may be in a zone that repeats hours.
    due: str
    to_due: str = "%s"
    job_id: str = "job_id"
    size: str = "OCTET_LENGTH(payload)"
    prologue: str = ""
    leading_order: str = ""


_DIALECTS = {
    "postgresql": _Dialect(
        _TABLE,
        due="CAST(scheduled_at AT TIME ZONE 'UTC' AS TEXT)",
        to_due="CAST(%s AS TIMESTAMP) AT TIME ZONE 'UTC'",
        job_id="CAST(job_id AS TEXT)",
        prologue=NO_SORTING,
        leading_order="worker,",  # Only it has to be told of the NULL column. MariaDB would sort.
    ),
    "mysql": _Dialect(f"{_TABLE} FORCE INDEX ({READY_INDEX})", due="CAST(scheduled_at AS CHAR)"),
    "sqlite": _Dialect(
        f"{_TABLE} INDEXED BY {READY_INDEX}", due="scheduled_at || ''", size="LENGTH(payload)"
    ),
}


class Statements(NamedTuple):
    """A queue's head is the priority and the due time of its first job, and its name."""

    head_of: str  # Takes a queue's name.
    heads_from: str  # Takes a prefix, and may also give the first queue that lacks it.
    head_after: str | None  # If that gives only one, this takes a queue's name and gives the next.
    # Takes a queue's name, the head to start at, the last priority and a count.
    lock_queued: str
    # Takes the time, and job ids in place of ``{}``. Gives the queued rows that no sender has.
    lock_unleased: str


def statements() -> Statements:
    return _statements_for(job_connection().vendor, row_lock(patiently=False))


@cache
def _statements_for(vendor: str, lock: str) -> Statements:
    dialect = _DIALECTS[vendor]
    queued = f"FROM {dialect.table} WHERE state = 'queued' AND worker IS NULL"

    def first(columns: str, condition: str) -> str:
        order = f"{dialect.leading_order} queue_name, priority, scheduled_at, id"
        return f"SELECT {columns} {queued} AND queue_name {condition} ORDER BY {order} LIMIT 1"

    head = f"priority, {dialect.due}, queue_name"
    all_heads = f"""{dialect.prologue}
        WITH RECURSIVE heads (prefix, head) AS (
            SELECT prefix, ({first("id", ">= prefix")})
            FROM (SELECT CAST(%s AS TEXT) AS prefix) AS given
            UNION ALL
            SELECT prefix, ({first("id", "> previous.queue_name")})
            FROM heads CROSS JOIN {_TABLE} AS previous
            WHERE previous.id = head AND SUBSTR(previous.queue_name, 1, LENGTH(prefix)) = prefix
        )
        SELECT {head} FROM heads CROSS JOIN {_TABLE} WHERE id = head
    """
    must_hop = vendor == "mysql"  # It cannot start an index range at a value of the outer query.
    is_unleased = f"worker < {JobRecord.ELSEWHERE} AND (leased_until IS NULL OR leased_until < %s)"
    # As a CASE, so that no planner reads the queue instead of looking up the ids.
    is_free = f"CASE WHEN state = 'queued' AND (worker IS NULL OR {is_unleased}) THEN 1 END = 1"
    return Statements(
        head_of=dialect.prologue + first(head, "= %s"),
        heads_from=first(head, ">= %s") if must_hop else all_heads,
        head_after=first(head, "> %s") if must_hop else None,
        lock_queued=f"""{dialect.prologue}
            SELECT {_claim_columns(dialect)}
            {queued} AND queue_name = %s
                AND (priority, scheduled_at) >= (%s, {dialect.to_due}) AND priority <= %s
            ORDER BY {dialect.leading_order} priority, scheduled_at, id
            LIMIT %s {lock}
        """,
        lock_unleased=f"""
            SELECT {_claim_columns(dialect)}
            FROM {_TABLE} WHERE {is_free} AND job_id IN ({{}}) {lock}
        """,
    )


def _claim_columns(dialect: _Dialect) -> str:
    return f"""id, {dialect.job_id}, queue_name, priority, executions, counters, {dialect.size},
        CASE WHEN {dialect.size} <= {SMALL_PAYLOAD} THEN payload END, deaths, {dialect.due}"""


def depths_for(vendor: str, queues: int, most: int) -> str:
    """For each queue, whose name it takes four times: that name, its depth, and two due times.

    Its oldest job is among those that were counted, or is likely the first of its last priority.
    """
    dialect = _DIALECTS[vendor]
    free = f"FROM {dialect.table} WHERE state = 'queued' AND worker IS NULL AND queue_name = %s"
    order = f"{dialect.leading_order} queue_name, priority, scheduled_at"
    backwards = f"{order.replace(',', ' DESC,')} DESC"
    last_priority = f"SELECT priority {free} ORDER BY {backwards} LIMIT 1"
    earliest = dialect.due.replace("scheduled_at", "MIN(scheduled_at)")
    one = f"""SELECT %s, COUNT(*), {earliest},
        (SELECT {dialect.due} {free} AND priority = ({last_priority}) ORDER BY {order} LIMIT 1)
        FROM (SELECT scheduled_at {free} ORDER BY {order} LIMIT {most}) AS stretch
    """
    return " UNION ALL ".join([one] * queues)


@cache
def pending_work_for(vendor: str, at_queued_too: bool) -> str:
    """Finds a retrying and a scheduled row, each due by a time, an unsent one and a queued one."""
    dialect = _DIALECTS[vendor]
    due = f"FROM {_TABLE} WHERE state = '{{}}' AND finished_at IS NULL AND scheduled_at <= %s"
    due += " ORDER BY state, finished_at, scheduled_at" if vendor == "postgresql" else ""
    queued = f"FROM {dialect.table} WHERE state = 'queued' AND worker {{}}"
    queued += " ORDER BY worker" if vendor == "postgresql" else ""
    parts = [due.format("retrying"), due.format("scheduled")]
    parts.append(queued.format(f"< {JobRecord.ELSEWHERE}"))
    if at_queued_too:
        parts.append(queued.format("IS NULL"))
    return f"{dialect.prologue} SELECT {', '.join(f'(SELECT id {part} LIMIT 1)' for part in parts)}"
