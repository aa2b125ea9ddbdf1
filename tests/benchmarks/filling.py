"""Fill the job table with millions of rows, in the database itself."""
from django.db import connection

from django_activejob.models import JobRecord

TABLE = JobRecord._meta.db_table
# A row's unique id from a number, and texts joined together.
_WORDS = {
    "sqlite": ("PRINTF('%%032d', {})", " || ".join),
    "postgresql": ("CAST(LPAD(CAST({} AS TEXT), 32, '0') AS UUID)", " || ".join),
    "mysql": ("LPAD({}, 32, '0')", lambda texts: f"CONCAT({', '.join(texts)})"),
}


def joined(*expressions):
    return _WORDS[connection.vendor][1](expressions)


class Filler:
    """The planner's statistics stay those of the empty table."""

    def __init__(self, cursor):
        self._cursor, self._count = cursor, 0
        cursor.execute("CREATE TABLE numbers (n INTEGER)")
        cursor.execute(f"INSERT INTO numbers VALUES {', '.join(f'({n})' for n in range(1000))}")
        if connection.vendor == "postgresql":
            cursor.execute(f"ALTER TABLE {TABLE} SET (autovacuum_enabled = false)")
        elif connection.vendor == "mysql":
            cursor.execute(f"ALTER TABLE {TABLE} STATS_AUTO_RECALC = 0")
        cursor.execute(f"ANALYZE {'TABLE' if connection.vendor == 'mysql' else ''} {TABLE}")

    def add_ten_thousand(self, values, **expressions):
        """The expressions are SQL, in which ``low.n`` runs from 0 to 999."""
        number = f"{self._count} + high.n * 1000 + low.n"
        blanks = dict.fromkeys(["error_class", "error_message", "encoded_result", "counters"], "")
        values = {"priority": 0, "executions": 0, **blanks, **values}
        values = {name: value for name, value in values.items() if name not in expressions}
        expressions["job_id"] = _WORDS[connection.vendor][0].format(number)
        self._cursor.execute(
            f"INSERT INTO {TABLE} ({', '.join([*values, *expressions])}) "
            f"SELECT {', '.join([*['%s'] * len(values), *expressions.values()])} "
            "FROM numbers AS high, numbers AS low WHERE high.n < 10",
            list(values.values()),
        )
        self._count += 10_000
