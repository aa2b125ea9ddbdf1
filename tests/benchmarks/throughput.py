"""Enqueue and drain rates on each database: ``python -m tests.benchmarks.throughput``."""
import statistics
import time


from django.db.models import Max, Min

from django_activejob import perform_all_later
from django_activejob.models import JobRecord
from tests.sample.jobs import Fails, Noop, Rename
from tests.sample.models import Order
from tests.support.project import Project, migrate
from tests.support.servers import DATABASE_SERVERS

REPEATS = 3


def enqueue_one_by_one(project, count=3000):
    began = time.perf_counter()
    for number in range(count):
        Noop.perform_later(number)
    return count / (time.perf_counter() - began)


def enqueue_in_bulk(project, count=30_000):
    began = time.perf_counter()
    perform_all_later(map(Noop, range(count)))
    return count / (time.perf_counter() - began)


def run_all(project, jobs, verbosity=0):
    count = perform_all_later(jobs)
    worker = project.manage("runjobs", "--burst", "--processes=2", f"-v{verbosity}")
    assert worker.wait(timeout=600) == 0
    return count


def drain(project, jobs, state="finished", verbosity=0, since="started_at"):
    """From the first row's ``since`` to the last stored result, so without the start-up."""
    count = run_all(project, jobs, verbosity)
    assert JobRecord.objects.filter(state=state, executions=1).count() == count
    span = JobRecord.objects.aggregate(first=Min(since), last=Max("finished_at"))
    return count / (span["last"] - span["first"]).total_seconds()


def saving_jobs(count):
    Order.objects.bulk_create(Order() for _ in range(count))
    return list(map(Rename, Order.objects.all()))


MEASURES = {
    "enqueue, one by one": enqueue_one_by_one,
    "enqueue, in bulk": enqueue_in_bulk,
    "drain empty jobs": lambda project: drain(project, map(Noop, range(30_000))),
    "drain empty jobs, logging each": lambda project: drain(
        project, map(Noop, range(30_000)), verbosity=1
    ),
    "drain jobs that load and save a model": lambda project: drain(project, saving_jobs(3000)),
    "drain jobs that fail": lambda project: drain(project, map(Fails, range(2000)), "failed"),
}


def measure(server, how):
    with Project(server) as project:
        return how(project)


def main():
    columns = []
    for kind in DATABASE_SERVERS.values():
        with kind(durable=True) as server:
            migrate(server.databases())
            rounds = [[measure(server, how) for how in MEASURES.values()] for _ in range(REPEATS)]
        columns.append(list(map(statistics.median, zip(*rounds))))
    print_table([kind.__name__ for kind in DATABASE_SERVERS.values()], MEASURES, columns)


def print_table(headings, names, columns):
    print(f"| Jobs a second | {' | '.join(headings)} |")
    print(f"|---|{'--:|' * len(columns)}")
    for name, rates in zip(names, zip(*columns)):
        print(f"| {name} | {' | '.join(f'{round(rate, -2):,.0f}' for rate in rates)} |")


if __name__ == "__main__":
    main()
