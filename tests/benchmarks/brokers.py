"""Enqueue and drain rates on each broker: ``python -m tests.benchmarks.brokers``."""
import os
import statistics
import tempfile
import time

from django.db import transaction

from django_activejob import perform_all_later
from django_activejob.models import JobRecord
from tests.benchmarks.throughput import REPEATS, enqueue_in_bulk, enqueue_one_by_one, print_table
from tests.sample.jobs import Echo, Fails, Noop, Stamp
from tests.support import ledger
from tests.support.project import Project, migrate
from tests.support.servers import PostgreSQL, Redis

ADAPTERS = ("rq", "sidekiq", "celery")
STAMPS = 30


def enqueue_in_transactions(project, count=1000):
    began = time.perf_counter()
    for number in range(count):
        with transaction.atomic():
            Noop.perform_later(number)
    return count / (time.perf_counter() - began)


def drain(project, job_class, count, rows):
    """Most of these jobs leave no row, so a few among them tell the time."""
    between = count // (STAMPS - 1)
    batch = [Stamp()] + [each for _ in range(STAMPS - 1) for each in stretch(job_class, between)]
    perform_all_later(batch)
    worker = project.manage("runjobs", "--burst", "--processes=2", "-v0")
    assert worker.wait(timeout=600) == 0
    stamps = ledger.read()
    assert (len(stamps), JobRecord.objects.count()) == (STAMPS, rows * (len(batch) - STAMPS))
    assert not JobRecord.objects.exclude(executions=1).exists()
    return len(batch) / (max(stamps) - min(stamps))


def stretch(job_class, count):
    return [*map(job_class, range(count)), Stamp()]


MEASURES = {
    "enqueue, one by one": enqueue_one_by_one,
    "enqueue, each in a transaction": enqueue_in_transactions,
    "enqueue, in bulk": lambda project: enqueue_in_bulk(project, 10_000),
    "drain empty jobs": lambda project: drain(project, Noop, 30_000, rows=False),
    "drain jobs with `track_status`": lambda project: drain(project, Echo, 3000, rows=True),
    "drain jobs that fail": lambda project: drain(project, Fails, 2000, rows=True),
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
