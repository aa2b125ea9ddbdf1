"""What flow control reads for each job. It is plain SQL, since the ORM would double its cost.

Job ids are given and returned as their 32 digits.
"""
from collections import defaultdict
from itertools import starmap
from typing import Any, Collection, Iterable, Mapping, NamedTuple

from django_activejob.batching import chunks
from django_activejob.core import clock
from django_activejob.models import JobRecord, Reminder, Tie, bulk
from django_activejob.models.base import job_connection
from django_activejob.models.fields import time_for_column
from django_activejob.models.locking import no_sorting, row_lock
from django_activejob.models.worker_record import DatabaseClock

LINES_PER_STATEMENT = 200

_TIES, _JOBS, _REMINDERS = (model._meta.db_table for model in (Tie, JobRecord, Reminder))
_STATE = f"(SELECT state FROM {_JOBS} WHERE {_JOBS}.job_id = {_TIES}.job_id)"


class StoredTie(NamedTuple):
    job_id: str
    pk: int
    key: str
    status: int
    bound: float


class LockedJob(NamedTuple):
    job_id: str
    pk: int
    job_class: str
    state: str
    priority: int
    is_early: bool
    has_finished_at: bool


def ties_of(job_ids: Iterable[str]) -> dict[str, list[StoredTie]]:
    found = defaultdict(list)
    for row in bulk.select(f"SELECT {_columns()} FROM {_TIES} WHERE job_id IN ({{}})", job_ids):
        found[row[0]].append(StoredTie(*row))
    return found


def lock_rows(job_ids: Iterable[str]) -> dict[str, LockedJob]:
    """Without those that another transaction has, so that no two can wait for each other."""
    columns = f"{_job_id()}, id, job_class, state, priority, scheduled_at > %s"
    statement = f"SELECT {columns}, finished_at IS NOT NULL FROM {_JOBS} WHERE job_id IN ({{}})"
    now = time_for_column(clock.now(), job_connection())
    rows = bulk.select(f"{statement} {row_lock(patiently=False)}", job_ids, now)
    return {row[0]: LockedJob(*row) for row in rows}


def claimants_of(keys: Iterable[str]) -> list[tuple[StoredTie, str | None]]:
    """The ties that hold the keys or wait for them, oldest first, each with its job's state."""
    are_live = f"flow_key IN ({{}}) AND status IN ({Tie.WAITING}, {Tie.HOLDING})"
    rows = bulk.select(f"SELECT {_columns()}, {_STATE} FROM {_TIES} WHERE {are_live}", keys)
    return sorted(((StoredTie(*row), state) for *row, state in rows), key=lambda each: each[0].pk)


def slots_taken(keys: Iterable[str]) -> dict[str, int]:
    """In one statement, so that a slot is seen once as it passes from a tie to a reminder."""
    count = "SELECT flow_key, COUNT(*) FROM {} WHERE flow_key IN ({{0}}) AND {} GROUP BY flow_key"
    held = count.format(_TIES, f"status = {Tie.HOLDING}")
    spent = count.format(_REMINDERS, f"due > {Reminder.AT_ONCE}")
    taken: dict[str, int] = defaultdict(int)
    for key, number in bulk.select(f"{held} UNION ALL {spent}", keys):
        taken[key] += number
    return taken


def first_in_line(counts: Mapping[str, int]) -> list[StoredTie]:
    """So many for each key, by priority and then by age."""
    line = f"SELECT {_columns()} FROM {_TIES} WHERE flow_key = %s AND status = {Tie.WAITING}"
    found: list[StoredTie] = []
    for keys in chunks(counts, LINES_PER_STATEMENT):
        heads = (f"({line} ORDER BY priority, id LIMIT {counts[key]:d})" for key in keys)
        statement = " UNION ALL ".join(f"SELECT * FROM {each} AS head" for each in heads)
        found += starmap(StoredTie, _fetch(statement, *keys))
    return found


def has_statuses(key: str, *statuses: int) -> list[bool]:
    """As of one moment."""
    one = (
        f"(SELECT id FROM {_TIES} WHERE flow_key = %s AND status = {{}} ORDER BY priority LIMIT 1)"
    )
    statement = f"{no_sorting()} SELECT {', '.join(map(one.format, statuses))}"
    return list(map(bool, _fetch(statement, *[key] * len(statuses))[0]))


def due_reminders(keys: Collection[str]) -> list[tuple[int, str, float]]:
    """Each one's primary key, key and bound, oldest first."""
    rows = f"SELECT id, flow_key, bound FROM {_REMINDERS} WHERE flow_key IN ({{}})"
    return sorted(bulk.select(f"{rows} AND due <= {_now()}", keys))


def next_reminders(within: float, most: int) -> list[tuple[str, float]]:
    """Each one's key, and the seconds until it is due."""
    soon = f"FROM {_REMINDERS} WHERE due <= {_now()} + {within} ORDER BY due LIMIT {most}"
    return _fetch(f"{no_sorting()} SELECT flow_key, due - {_now()} {soon}")


def database_time() -> float:
    return _fetch(f"SELECT {_now()}")[0][0]


def stretch_of_ties(after: int, most: int) -> list[tuple[int, str, int, str | None]]:
    """Each one's primary key, job and status, and its job's state if that still matters."""
    state = f"CASE WHEN status <= {Tie.HOLDING} THEN {_STATE} END"
    rows = f"FROM {_TIES} WHERE id > %s ORDER BY id LIMIT {most}"
    return _fetch(f"{no_sorting()} SELECT id, {_job_id()}, status, {state} {rows}", after)


def _fetch(statement: str, *parameters: Any) -> list[Any]:
    with job_connection().cursor() as cursor:
        cursor.execute(statement, parameters)
        return list(cursor.fetchall())


def _columns() -> str:
    return f"{_job_id()}, id, flow_key, status, bound"


def _job_id() -> str:
    is_uuid = job_connection().vendor == "postgresql"
    return "REPLACE(CAST(job_id AS TEXT), '-', '') AS digits" if is_uuid else "job_id"


def _now() -> str:
    """As a subquery, which PostgreSQL can compare with an index."""
    vendor = job_connection().vendor
    cast = "::float8" if vendor == "postgresql" else ""
    return f"(SELECT {DatabaseClock.templates[vendor]}{cast})"
