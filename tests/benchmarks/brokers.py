"""Enqueue and drain rates on each broker: ``python -m tests.benchmarks.brokers``."""
import os
import statistics
import tempfile
import time

from django.db import transaction

from django_activejob.models import JobRecord
from tests.benchmarks.throughput import (
    REPEATS,
    drain,
    enqueue_in_bulk,
    enqueue_one_by_one,
    print_table,
    run_all,
)
from tests.sample.jobs import Echo, Fails, Noop, Stamp
from tests.support import ledger
from tests.support.project import Project, migrate
from tests.support.servers import PostgreSQL, Redis

ADAPTERS = ("rq", "sidekiq", "celery")


def enqueue_in_transactions(project, count=1000):
    began = time.perf_counter()
    for number in range(count):
        with transaction.atomic():
            Noop.perform_later(number)
    return count / (time.perf_counter() - began)


def drain_without_rows(project, stretches=30):
    """A job before, between and after the stretches tells the time."""
    stretch = (job for _ in range(stretches) for job in (*map(Noop, range(1000)), Stamp()))
    count = run_all(project, [Stamp(), *stretch])
    stamps = ledger.read()
    assert (len(stamps), JobRecord.objects.count()) == (stretches + 1, 0)
    return count / (max(stamps) - min(stamps))


def drain_with_rows(project, jobs, state):
    """A job that gets its row only as it fails has no start there."""
    return drain(project, jobs, state, since="finished_at")


MEASURES = {
    "enqueue, one by one": enqueue_one_by_one,
    "enqueue, each in a transaction": enqueue_in_transactions,
    "enqueue, in bulk": lambda project: enqueue_in_bulk(project, 10_000),
    "drain empty jobs": drain_without_rows,
    "drain jobs with `track_status`": lambda project: drain_with_rows(
        project, map(Echo, range(3000)), "finished"
    ),
    "drain jobs that fail": lambda project: drain_with_rows(
        project, map(Fails, range(2000)), "failed"
    ),
}


def measure(server, adapter, how):
    with Redis(durable=True) as redis, Project(server) as project:
        os.environ["TEST_LEDGER"] = project.enter_context(tempfile.NamedTemporaryFile()).name
        project.use(adapter, redis).configure(NOTE_FINISHES=False)
        return how(project)


def main():
    columns = []
    with PostgreSQL(durable=True) as server:
        migrate(server.databases())
        for adapter in ADAPTERS:
            rounds = [
                [measure(server, adapter, how) for how in MEASURES.values()] for _ in range(REPEATS)
            ]
            columns.append(list(map(statistics.median, zip(*rounds))))
    print_table([f"`{name}`" for name in ADAPTERS], MEASURES, columns)


if __name__ == "__main__":
    main()
