"""A claim's cost on a small table and on a large one: ``python -m tests.benchmarks.claims``."""
import json
import time
from datetime import timedelta

from django.db import connection

from django_activejob.adapters.database.queue import DatabaseQueue
from django_activejob.core import clock
from django_activejob.core.queues import QueuePattern
from django_activejob.models import JobRecord
from django_activejob.models.fields import time_for_column
from django_activejob.models.locking import prepare_for_queue
from tests.benchmarks.tables import print_table
from tests.sample.jobs import Noop
from tests.support.project import migrate
from tests.support.servers import DATABASE_SERVERS

TABLE = JobRecord._meta.db_table
SECONDS = 2
CLAIMS = [("bulk", 1), ("bulk", 100), ("mail*", 1), ("mail*", 100)]
# A row's unique id, and the name of one of so many queues.
WORDS = {
    "sqlite": ("PRINTF('%%032d', {})", "'mail' || {}"),
    "postgresql": ("CAST(LPAD(CAST({} AS TEXT), 32, '0') AS UUID)", "'mail' || {}"),
    "mysql": ("LPAD({}, 32, '0')", "CONCAT('mail', {})"),
}


def fill(cursor, thousands, queues):
    """So many rows each: in one queue, spread over many, scheduled and finished."""
    unique, numbered = WORDS[connection.vendor]
    payload = json.dumps(Noop().serialize())
    kinds = [
        ("'bulk'", "queued"),
        (numbered.format(f"(low.n %% {queues})"), "queued"),
        ("'bulk'", "scheduled"),
        ("'bulk'", "finished"),
    ]
    for kind, (queue, state) in enumerate(kinds):
        for high in range(0, thousands, 10):
            moment = time_for_column(clock.now() + timedelta(days=state == "scheduled"), connection)
            job_id = unique.format(f"{kind * 10**7 + high * 1000} + high.n * 1000 + low.n")
            cursor.execute(
                f"INSERT INTO {TABLE} (job_id, job_class, queue_name, priority, state, executions, "
                "enqueued_at, scheduled_at, payload, error_class, error_message, encoded_result, "
                f"counters) SELECT {job_id}, 'Noop', {queue}, 0, %s, 0, %s, %s, %s, '', '', '', '' "
                "FROM numbers AS high, numbers AS low WHERE high.n < 10",
                [state, moment, moment, payload],
            )


def milliseconds(pattern, count):
    """The mean over claims that follow each other, each with storing its jobs as finished."""
    queue, pattern, claims = DatabaseQueue(worker=1), QueuePattern(pattern), 0
    began = time.perf_counter()
    while (seconds := time.perf_counter() - began) < SECONDS and claims * count < 30_000:
        assert len(batch := queue.fetch(pattern, count)) == count
        queue.acknowledge([(claim, None) for claim in batch])
        claims += 1
    return seconds / claims * 1000


def measure(server, thousands, queues):
    """The planner's statistics are those of the empty table."""
    server.recreate_databases()
    migrate(server.databases())
    with connection.cursor() as cursor:
        cursor.execute("CREATE TABLE numbers (n INTEGER)")
        cursor.execute(f"INSERT INTO numbers VALUES {', '.join(f'({n})' for n in range(1000))}")
        if connection.vendor == "postgresql":
            cursor.execute(f"ALTER TABLE {TABLE} SET (autovacuum_enabled = false)")
        elif connection.vendor == "mysql":
            cursor.execute(f"ALTER TABLE {TABLE} STATS_AUTO_RECALC = 0")
        cursor.execute(f"ANALYZE {'TABLE' if connection.vendor == 'mysql' else ''} {TABLE}")
        fill(cursor, thousands, queues)
    prepare_for_queue(connection)
    times = [milliseconds(*claim) for claim in CLAIMS]
    connection.close()
    return times


def rows():
    for kind in DATABASE_SERVERS.values():
        with kind(durable=True) as server:
            yield f"{kind.__name__}, small", *measure(server, thousands=40, queues=1)
            yield f"{kind.__name__}, large", *measure(server, thousands=1000, queues=1000)


if __name__ == "__main__":
    headings = (f"{count} from `{pattern}`" for pattern, count in CLAIMS)
    print_table(["Milliseconds a claim", *headings], rows())
