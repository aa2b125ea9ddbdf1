"""How a worker takes row locks: briefly, and without waiting behind anyone who has frozen."""
import math
from contextlib import contextmanager, suppress
from typing import Any, Collection, Iterator

from django.db import Error
from django.db.models import Case, Q, QuerySet, When
from django.db.models.expressions import RawSQL

from django_activejob import conf
from django_activejob.core.transactions import is_in_transaction
from django_activejob.models import sqlite
from django_activejob.models.base import job_connection, job_transaction

# A queue outgrows its statistics in seconds, and PostgreSQL would then sort all of it.
NO_SORTING = "SET LOCAL enable_sort = off;"
_ONLY_INDEXES = NO_SORTING + "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;"
_READ_COMMITTED = "TRANSACTION ISOLATION LEVEL READ COMMITTED"


def prepare_for_queue(connection: Any) -> None:
    """Set up a new connection on which no job will ever run."""
    if connection.vendor == "sqlite":
        sqlite.wait_eagerly(connection)
    elif connection.vendor == "mysql":
        with connection.cursor() as cursor:
            # Under REPEATABLE READ, a claim's gap locks would deadlock with those who enqueue.
            cursor.execute(f"SET SESSION {_READ_COMMITTED}")
            cursor.execute(f"SET SESSION {_mysql_idle_option(connection)} = {_idle_seconds()}")


@contextmanager
def queue_transaction(by_index: bool = False) -> Iterator[None]:
    """If this process freezes or is cut off inside it, the server rolls it back."""
    connection = job_connection()
    is_the_callers = is_in_transaction(connection)
    with job_transaction():
        # Not for the session, which a pooler shares.
        if connection.vendor == "postgresql" and not is_the_callers:
            timeout = f"idle_in_transaction_session_timeout = '{_idle_seconds()}s'"
            planning = _ONLY_INDEXES + no_compiling(connection) if by_index else ""
            with connection.cursor() as cursor:
                cursor.execute(f"SET {_READ_COMMITTED}; SET LOCAL {timeout}; {planning}")
        yield


@contextmanager
def limited_idling() -> Iterator[None]:
    """Gives a caller's MySQL session the limit that ``queue_transaction`` sets on PostgreSQL."""
    connection = job_connection()
    if connection.vendor != "mysql":
        yield
        return
    option = _mysql_idle_option(connection)
    # A block that is nested in this one finds the caller's own value saved already.
    original = f"CAST(COALESCE(@activejob_idling, @@{option}) AS UNSIGNED)"
    with connection.cursor() as cursor:
        cursor.execute(f"SET @activejob_idling = {original}, {option} = {_idle_seconds()}")
    try:
        yield
    finally:
        with suppress(Error), connection.cursor() as cursor:
            cursor.execute(f"SET {option} = {original}, @activejob_idling = NULL")


@contextmanager
def locked(model: Any, pks: Collection[int], still: Q) -> Iterator[QuerySet]:
    """The rows with these keys that still match, and that nobody else has locked."""
    rows = model.objects.filter(unplanned(still), has_key_in(pks))
    with queue_transaction():
        free = rows.select_for_update(skip_locked=can_skip_locked_rows())
        yield model.objects.filter(has_key_in(list(free.values_list("pk", flat=True))))


def has_key_in(pks: Collection[int]) -> Q:
    """The keys take none of a statement's parameters, of which old SQLite has only 999."""
    return Q(pk__in=RawSQL(", ".join(f"{pk:d}" for pk in pks), []) if pks else [])


def along_index(rows: QuerySet) -> list[Any]:
    """The tuples of a sliced ``values_list`` whose order is an index's."""
    connection = job_connection()
    statement, parameters = rows.query.get_compiler(connection=connection).as_sql()
    with connection.cursor() as cursor:
        cursor.execute(no_sorting() + statement, parameters)
        return list(cursor.fetchall())


def no_sorting() -> str:
    """What goes before a SELECT whose order is an index's."""
    return NO_SORTING if job_connection().vendor == "postgresql" else ""


def unplanned(condition: Q) -> Case:
    """The condition, hidden from the planner, so that rows are found by their key alone.

    Another index could take a scan of all that match, and a write through it would deadlock with
    one that locks the row first.
    """
    return Case(When(condition, then=True), default=False)


def no_compiling(connection: Any) -> str:
    """Ruling out a sort makes any that remains look so costly that PostgreSQL would compile it."""
    return "SET LOCAL jit = off;" if connection.pg_version >= 110000 else ""


def row_lock(patiently: bool) -> str:
    """The end of a SELECT that locks. If it is not patient, it leaves out what others have."""
    if not job_connection().features.has_select_for_update:
        return ""
    return "FOR UPDATE" if patiently or not can_skip_locked_rows() else "FOR UPDATE SKIP LOCKED"


def can_skip_locked_rows() -> bool:
    connection = job_connection()
    # Django 3.2 does not know that MariaDB has had SKIP LOCKED since 10.6.
    if connection.vendor == "mysql" and connection.mysql_version >= (10, 6):
        connection.features.has_select_for_update_skip_locked = True
    return connection.features.has_select_for_update_skip_locked


def _mysql_idle_option(connection: Any) -> str:
    """Only MariaDB, from 10.3, can limit just the sessions that are in a transaction."""
    has_it = connection.mysql_is_mariadb and connection.mysql_version >= (10, 3)
    return "idle_transaction_timeout" if has_it else "wait_timeout"


def _idle_seconds() -> int:
    return min(math.ceil(conf.get("WORKER_LOST_AFTER").total_seconds() / 2), 3600)
