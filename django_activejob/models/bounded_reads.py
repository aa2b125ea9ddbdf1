"""Read a bounded stretch of an index in a bounded time, however large the table has grown.

Each queryset here is a ``values_list`` in the order of an index.
"""
import time
from contextlib import contextmanager
from datetime import datetime, timezone
from typing import Any, Iterator, NamedTuple, Sequence

from django.db import OperationalError, transaction
from django.db.models import QuerySet
from django.utils.dateparse import parse_datetime

from django_activejob.models.base import job_connection
from django_activejob.models.locking import NO_SORTING, no_compiling

# Rows and seconds. If a window takes longer, the next is tried.
Reach = Sequence[tuple[int, float]]
NO_LIMIT = 3600.0


class Window(NamedTuple):
    results: list[Any]
    size: int  # How many rows it could hold. Zero if even the smallest took too long.
    is_complete: bool


def read_window(rows: QuerySet, select: str, reach: Reach) -> Window:
    """``select`` is a statement in which ``{}`` stands for the first so many of the rows."""
    for size, seconds in reach:
        statement, parameters = _as_table(rows[:size])
        began = time.monotonic()
        try:
            results = fetch(select.format(statement), parameters, seconds)
        except OperationalError:
            if time.monotonic() - began < seconds * 0.9:
                raise
        else:
            return Window(results, size, count_up_to(size + 1, rows)[0] <= size)
    return Window([], 0, False)


def count_up_to(most: int, *groups: QuerySet) -> list[int]:
    """In one statement. It reads only a column that both of the job table's indexes have."""
    tables = [_as_table(rows.values_list("scheduled_at")[:most]) for rows in groups]
    counts = ", ".join(f"(SELECT COUNT(*) FROM {table})" for table, _ in tables)
    return list(fetch(f"SELECT {counts}", [each for _, some in tables for each in some])[0])


def fetch(statement: str, parameters: Sequence[Any], seconds: float = NO_LIMIT) -> list[Any]:
    """Raises OperationalError once the time is up."""
    connection = job_connection()
    with connection.cursor() as cursor, _LIMITS[connection.vendor](cursor, seconds) as opening:
        cursor.execute(opening + statement.removeprefix("SELECT"), parameters)
        return list(cursor.fetchall())


def as_utc(value: datetime | str | None) -> datetime | None:
    """A time as the driver gives it."""
    moment = parse_datetime(value) if isinstance(value, str) else value
    return moment and (moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc))


def _as_table(rows: QuerySet) -> tuple[str, Sequence[Any]]:
    statement, parameters = rows.query.get_compiler(connection=job_connection()).as_sql()
    return f"({statement}) AS stretch", parameters


@contextmanager
def _limit_sqlite(cursor: Any, seconds: float) -> Iterator[str]:
    until = time.monotonic() + seconds
    cursor.connection.set_progress_handler(lambda: time.monotonic() > until, 200)
    try:
        with cursor.db.wrap_database_errors:  # Django logs a query by running another.
            yield "SELECT"
    finally:
        cursor.connection.set_progress_handler(None, 0)


@contextmanager
def _limit_postgresql(cursor: Any, seconds: float) -> Iterator[str]:
    with transaction.atomic(cursor.db.alias):
        timeout = f"SET LOCAL statement_timeout = {int(seconds * 1000)}"
        cursor.execute(NO_SORTING + no_compiling(cursor.db) + timeout)
        yield "SELECT"
        transaction.set_rollback(True, cursor.db.alias)  # So that no outer transaction keeps these.


@contextmanager
def _limit_mysql(cursor: Any, seconds: float) -> Iterator[str]:
    if cursor.db.mysql_is_mariadb:
        yield f"SET STATEMENT max_statement_time = {seconds} FOR SELECT"
    else:
        yield f"SELECT /*+ MAX_EXECUTION_TIME({int(seconds * 1000)}) */"


_LIMITS = {"sqlite": _limit_sqlite, "postgresql": _limit_postgresql, "mysql": _limit_mysql}
