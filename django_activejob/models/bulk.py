"""Write many different rows in few statements. The ORM takes longer to build one than to run it."""
from collections import defaultdict
from typing import Any, Iterable, Mapping, NamedTuple, Sequence

from django_activejob.batching import MOST_PARAMETERS, batches, chunks
from django_activejob.models.base import job_connection
from django_activejob.models.locking import row_lock

Values = Mapping[str, Any]


class Change(NamedTuple):
    pk: int
    expected: Mapping[str, int]  # If the row has other values, it is left alone.
    values: Values


def insert(
    model: Any, rows: Sequence[Values], on_conflict: str = "", are_plain: bool = False
) -> None:
    """They all have the same columns. Plain values go to the driver as they are."""
    if not rows:
        return
    connection, names = job_connection(), list(rows[0])
    start = f"INSERT INTO {model._meta.db_table} ({', '.join(names)}) VALUES "
    with connection.cursor() as cursor:
        for batch in batches(rows, _size_of, MOST_PARAMETERS // len(names)):
            values = batch if are_plain else [for_columns(model, row, connection) for row in batch]
            places = ", ".join([f"({', '.join(['%s'] * len(names))})"] * len(batch))
            parameters = [row[name] for row in values for name in names]
            cursor.execute(f"{start}{places} {on_conflict}", parameters)


def insert_or_add(model: Any, rows: Sequence[Values], key: Sequence[str]) -> None:
    """Where a row has the same key, its other columns grow by the values."""
    amounts, table = [name for name in rows[0] if name not in key], model._meta.db_table
    if job_connection().vendor == "mysql":
        start, given = "ON DUPLICATE KEY UPDATE", "VALUES({})"
    else:
        start, given = f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET", "excluded.{}"
    sums = (f"{name} = {table}.{name} + {given.format(name)}" for name in amounts)
    insert(model, rows, f"{start} {', '.join(sums)}")


def update(model: Any, changes: Sequence[Change]) -> int:
    """Returns how many rows were as expected."""
    by_columns = defaultdict(list)
    for change in changes:
        by_columns[(*change.expected, None, *change.values)].append(change)
    connection, count = job_connection(), 0
    with connection.cursor() as cursor:
        for alike in by_columns.values():
            most = MOST_PARAMETERS // len(alike[0].values)
            for batch in batches(alike, lambda change: _size_of(change.values), most):
                cursor.execute(*_update_statement(model, batch, connection))
                count += cursor.rowcount
    return count


def lock(model: Any, column: str, keys: Sequence[Any], columns: Sequence[str]) -> list[Any]:
    """Those columns, as the driver gives them, of the rows that have the keys in ``column``."""
    rows = f"SELECT {', '.join(columns)} FROM {model._meta.db_table} WHERE {column} IN ({{}})"
    return select(f"{rows} {row_lock(patiently=True)}", keys)


def select(statement: str, keys: Iterable[Any], *leading: Any) -> list[Any]:
    """Each ``{0}`` in the statement stands for the keys. ``leading`` are parameters before them."""
    rows, lists = [], statement.count("{")
    with job_connection().cursor() as cursor:
        for batch in chunks(keys, MOST_PARAMETERS // lists):
            places = ", ".join(["%s"] * len(batch))
            cursor.execute(statement.format(places), [*leading, *batch * lists])
            rows += cursor.fetchall()
    return rows


def assign(model: Any, pks: Iterable[int], values: Values) -> None:
    connection = job_connection()
    assignments = ", ".join(f"{name} = %s" for name in values)
    parameters = list(for_columns(model, values, connection).values())
    _write_by_key(f"UPDATE {_by_primary_key(model)} SET {assignments}", pks, parameters)


def delete(model: Any, pks: Iterable[int]) -> None:
    target = model._meta.db_table if job_connection().vendor == "mysql" else ""
    _write_by_key(f"DELETE {target} FROM {_by_primary_key(model)}", pks, [])


def _by_primary_key(model: Any) -> str:
    """MySQL might scan a small table, and wait for each row that another transaction has added."""
    return model._meta.db_table + " FORCE INDEX (PRIMARY)" * (job_connection().vendor == "mysql")


def _write_by_key(statement: str, pks: Iterable[int], parameters: list[Any]) -> None:
    for batch in chunks(pks, MOST_PARAMETERS):
        with job_connection().cursor() as cursor:
            cursor.execute(f"{statement} WHERE id IN ({', '.join(map(str, batch))})", parameters)


def for_columns(model: Any, values: Values, connection: Any) -> dict[str, Any]:
    field = model._meta.get_field
    return {name: field(name).get_db_prep_save(value, connection) for name, value in values.items()}


def _update_statement(model: Any, batch: Sequence[Change], connection: Any) -> tuple[str, list]:
    pks, assignments, parameters = [change.pk for change in batch], [], []
    for name in batch[0].values:
        values = _one_if_alike([change.values[name] for change in batch])
        field = model._meta.get_field(name)
        parameters += [field.get_db_prep_save(value, connection) for value in values]
        # In a CASE, PostgreSQL would take it for text.
        place = "CAST(%s AS jsonb)" if field.db_type(connection) == "jsonb" else "%s"
        assignments.append(f"{name} = {_by_key(pks, [place] * len(values))}")
    conditions = [f"id IN ({', '.join(map(str, pks))})"]
    for name in batch[0].expected:
        numbers = _one_if_alike([int(change.expected[name]) for change in batch])
        conditions.append(f"{name} = {_by_key(pks, numbers)}")
    table = model._meta.db_table
    return (
        f"UPDATE {table} SET {', '.join(assignments)} WHERE {' AND '.join(conditions)}",
        parameters,
    )


def _one_if_alike(values: list[Any]) -> list[Any]:
    return values[:1] if values.count(values[0]) == len(values) else values


def _by_key(pks: Sequence[int], terms: Sequence[object]) -> str:
    if len(terms) == 1:
        return str(terms[0])
    return f"CASE id {' '.join(f'WHEN {pk} THEN {term}' for pk, term in zip(pks, terms))} END"


def _size_of(values: Values) -> int:
    return sum([len(value) for value in values.values() if type(value) is str])
