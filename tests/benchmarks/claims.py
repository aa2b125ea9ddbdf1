"""A claim's cost on a small table and on a large one: ``python -m tests.benchmarks.claims``."""
import json
import time
from datetime import timedelta

from django.db import connection

from django_activejob.adapters.database.queue import DatabaseQueue
from django_activejob.core import clock
from django_activejob.core.queues import QueuePattern
from django_activejob.models.fields import time_for_column
from django_activejob.models.locking import prepare_for_queue
from tests.benchmarks.filling import Filler, joined
from tests.benchmarks.tables import print_table
from tests.sample.jobs import Noop
from tests.support.project import migrate
from tests.support.servers import DATABASE_SERVERS

SECONDS = 2
CLAIMS = [("bulk", 1), ("bulk", 100), ("mail*", 1), ("mail*", 100)]


def fill(filler, thousands, queues):
    """So many rows each: in one queue, spread over many, scheduled and finished."""
    job = {"job_class": "Noop", "payload": json.dumps(Noop().serialize())}
    kinds = [
        ("'bulk'", "queued"),
        (joined("'mail'", f"(low.n %% {queues})"), "queued"),
        ("'bulk'", "scheduled"),
        ("'bulk'", "finished"),
    ]
    for queue, state in kinds:
        for _ in range(0, thousands, 10):
            moment = time_for_column(clock.now() + timedelta(days=state == "scheduled"), connection)
            times = {"enqueued_at": moment, "scheduled_at": moment}
            filler.add_ten_thousand({**job, **times, "state": state}, queue_name=queue)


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
    server.recreate_databases()
    migrate(server.databases())
    with connection.cursor() as cursor:
        fill(Filler(cursor), thousands, queues)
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
