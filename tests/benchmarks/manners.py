"""Idling, memory and slow jobs among quick ones: ``python -m tests.benchmarks.manners``."""
import itertools
import os
import tempfile
import time
from pathlib import Path

from django_activejob import perform_all_later
from tests.benchmarks.pruning import LOG_EACH_STATEMENTS_TIME
from tests.benchmarks.tables import print_table
from tests.sample.jobs import Stamp
from tests.support import ledger
from tests.support.processes import family_of
from tests.support.project import Project, migrate
from tests.support.servers import PostgreSQL, SQLite, StockRedis
from tests.support.waiting import let_pass, wait_until

PLACES = {
    "PostgreSQL": (PostgreSQL, "database"),
    "SQLite": (SQLite, "database"),
    "`sidekiq`": (PostgreSQL, "sidekiq"),
}
IDLE_SECONDS = 10
ENQUEUE_A_MILLION = """
import logging
from resource import RUSAGE_SELF, getrusage
from django_activejob import perform_all_later
from tests.sample.jobs import Noop
logging.disable(logging.INFO)
peaks = []
for count in (100_000, 900_000):
    perform_all_later(map(Noop, range(count)))
    peaks.append(getrusage(RUSAGE_SELF).ru_maxrss)
print((peaks[1] - peaks[0]) / 1024)
"""


def per_idle_second(project, count, **settings):
    with project.start_worker("--processes=2", settings=settings) as worker:
        let_pass(3)
        before = count(worker)
        let_pass(IDLE_SECONDS)
        return (count(worker) - before) / IDLE_SECONDS


def idle_percent_of_a_core(project):
    def percent_seconds(worker):
        threads = (Path(f"/proc/{pid}/task").iterdir() for pid in family_of(worker.pid))
        stats = ((each / "schedstat").read_text() for each in itertools.chain(*threads))
        return sum(int(text.split()[0]) for text in stats) / 1e7

    return per_idle_second(project, percent_seconds)


def idle_queries(project):
    def statements(worker):
        return worker.output.count("took ")

    return per_idle_second(project, statements, DEBUG=True, LOGGING=LOG_EACH_STATEMENTS_TIME)


def longest_gap_behind_a_slow_job(project):
    """One process gets the slow job in a batch of quick ones, and the other runs out of work."""
    quick = [Stamp(0.001) for _ in range(400)]
    perform_all_later(*quick[:380], Stamp(10), *quick[380:])
    with project.start_worker("--processes=2", "-v1"):
        wait_until(lambda: len(ledger.read()) > len(quick))
    return max(later - earlier for earlier, later in itertools.pairwise(sorted(ledger.read())))


def urgent_jobs_wait(project):
    """One process is in a slow job, and the other has a backlog."""
    perform_all_later(Stamp(10), *(Stamp(0.001) for _ in range(5000)))
    with project.start_worker("--processes=2", "--queues=urgent,default"):
        wait_until(lambda: len(ledger.read()) > 500)
        began = time.monotonic()
        Stamp.set(queue="urgent").perform_later(page="urgent")
        return wait_until(lambda: ledger.read("urgent"))[0] - began


def growth_over_a_million(project):
    enqueuing = project.manage("shell", "-c", ENQUEUE_A_MILLION, settings={"DEBUG": True})
    assert enqueuing.wait(timeout=900) == 0, enqueuing.output
    return f"{float(enqueuing.output.split()[-1]):.0f}"


MEASURES = {
    "Idle: % of a core": idle_percent_of_a_core,
    "Idle: queries a second": idle_queries,
    "Seconds that 1 ms jobs wait behind a 10 s job": longest_gap_behind_a_slow_job,
    "Seconds that an urgent job waits behind a backlog": urgent_jobs_wait,
    "MB added from the 100,000th job of a generator to the millionth": growth_over_a_million,
}


def column(kind, adapter):
    with kind(durable=True) as server:
        for measure in MEASURES.values():
            server.recreate_databases()
            migrate(server.databases())
            with StockRedis() as redis, tempfile.TemporaryDirectory() as folder:
                os.environ["TEST_LEDGER"] = f"{folder}/ledger"
                with Project(server) as project:
                    project.use(adapter, redis).configure(NOTE_FINISHES=False)
                    yield measure(project)


if __name__ == "__main__":
    columns = [list(column(*place)) for place in PLACES.values()]
    print_table(["", *PLACES], zip(MEASURES, *columns))
