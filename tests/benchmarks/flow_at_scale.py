"""Flow control at its limits: ``python -m tests.benchmarks.flow_at_scale [SET-UP [TRIAL]]``.

A trial gives its figures only if the promise that it is about has held.
"""
import os
import random
import resource
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, suppress

from django.db import connection, transaction

from django_activejob import Batch, perform_all_later
from django_activejob.models import JobRecord
from tests.benchmarks.tables import print_table
from tests.flow.support import leftovers
from tests.sample import flowing
from tests.sample.jobs import Noop, Stamp
from tests.sample.models import Order
from tests.support import ledger
from tests.support.processes import family_of
from tests.support.project import Project, migrate
from tests.support.servers import DATABASE_SERVERS, Redis
from tests.support.waiting import let_pass, wait_until

SETUPS = {
    "PostgreSQL": ("postgresql", "database"),
    "SQLite": ("sqlite", "database"),
    "MariaDB": ("mariadb", "database"),
    "`sidekiq`": ("postgresql", "sidekiq"),
}
MANY, KILLS, ROWS = 100_000, 50, 1_000_000


def throttled(project):
    perform_all_later(flowing.TenASecond() for _ in range(300))
    for _ in range(4):
        project.start_worker("-v1")
    wait_until(lambda: len(ledger.read()) == 300, timeout=90)
    starts = sorted(ledger.read())
    assert min(last - first for first, last in zip(starts, starts[10:])) >= 1
    seconds = f"{starts[-1] - starts[0]:.1f}"
    return {"Seconds from the first to the last of 300 starts, at 10 a second": seconds}


def behind_a_long_line(project):
    def plain_rate(page):
        with transaction.atomic():
            perform_all_later(
                Stamp(page=page) if n % 49_999 == 0 else Noop() for n in range(50_000)
            )
        began, ended = wait_until(lambda: len(found := ledger.read(page)) == 2 and found)
        return 50_000 / (ended - began)

    flowing.InLine.perform_later(holds=True)
    project.manage("runjobs", "--processes=2", "-v0")
    ledger.wait_for("holding")
    alone = plain_rate("alone")
    perform_all_later(flowing.InLine() for _ in range(MANY))
    beside = plain_rate("beside")
    ledger.write("go")
    wait_until(lambda: len(ledger.read("line")) > 1000, timeout=120)
    starts = ledger.read("line")
    return {
        "Plain jobs' rate beside 100,000 blocked on one key, as a share": f"{beside / alone:.2f}",
        "Milliseconds from one of those blocked jobs to the next, at most": 1000
        * max(later - earlier for earlier, later in zip(starts, starts[1:])),
    }


def limited_under_kills(project):
    perform_all_later(flowing.CountsTheLiving() for _ in range(KILLS * 20))
    project.lose_workers_after(2)
    workers, chance = [project.start_worker("--processes=2") for _ in range(2)], random.Random(1)
    for number in range(KILLS):
        wait_until(lambda: len(ledger.read("living")) >= 15 * number + 5, timeout=60)
        if number % 10 == 9:
            workers.pop(0).signal_group(signal.SIGKILL)
            workers.append(project.start_worker("--processes=2"))
        else:
            ours = {pid for worker in workers for pid in family_of(worker.pid)}
            with suppress(ProcessLookupError):
                victims = wait_until(lambda: sorted(ours.intersection(flowing.pids_at_work())))
                os.kill(chance.choice(victims), signal.SIGKILL)
    wait_until(lambda: not leftovers(), timeout=120)
    assert not JobRecord.objects.exclude(state="finished").exists()
    return {"Most live jobs under a limit of 2, through 50 kills": max(ledger.read("living"))}


def a_large_batch(project):
    began, memory = time.monotonic(), _peak_megabytes()
    with Batch(on_success=Stamp(page="success"), on_finish=Stamp(page="finish")) as batch:
        perform_all_later(Noop() for _ in range(MANY))
    written = time.monotonic()
    worker = project.manage("runjobs", "--processes=2", "-v0")
    for share in (0.2, 0.4, 0.6):
        wait_until(lambda: let_pass(0.5) or batch.counts().ended > share * MANY, timeout=120)
        os.kill(family_of(worker.pid)[-1], signal.SIGKILL)
    [ended] = wait_until(lambda: ledger.read("success"), timeout=300)
    assert batch.counts() == (0, MANY, 0) and _peak_megabytes() - memory < 30
    assert len(wait_until(lambda: ledger.read("finish"))) == 1
    return {
        "Seconds to enqueue a batch of 100,000": written - began,
        "Seconds to run it, through three kills": ended - written,
    }


def a_long_loop(project):
    Order.objects.bulk_create(Order() for _ in range(1000))
    with connection.cursor() as cursor:
        table = Order._meta.db_table
        cursor.execute(f"INSERT INTO {table} (name) SELECT a.name FROM {table} a, {table} b")
    flowing.WalksTheOrders.perform_later()
    project.manage("runjobs", "--processes=1", "-v0")
    seconds, megabytes, nanoseconds = wait_until(ledger.read, timeout=300)[0]
    return {
        "Seconds to `iterate` over a million rows": seconds,
        "MB added from the 100,000th to the last": str(round(megabytes)),
        "Nanoseconds for `report_progress`": nanoseconds,
    }


def _peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


TRIALS = [a_large_batch, throttled, behind_a_long_line, limited_under_kills, a_long_loop]


def figures_of(database, adapter, trials):
    figures = {}
    with DATABASE_SERVERS[database](durable=True) as server:
        migrate(server.databases())
        for trial in trials:
            with ExitStack() as stack:
                os.environ["TEST_LEDGER"] = (
                    stack.enter_context(tempfile.TemporaryDirectory()) + "/a"
                )
                redis, project = stack.enter_context(Redis()), stack.enter_context(Project(server))
                project.use(adapter, redis).configure(NOTE_FINISHES=False)
                figures |= trial(project)
    return figures


if __name__ == "__main__":
    setup, trial = [*sys.argv[1:], "", ""][:2]
    chosen = [each for each in TRIALS if trial in each.__name__]
    results = {name: figures_of(*each, chosen) for name, each in SETUPS.items() if setup in name}
    labels = next(iter(results.values()))
    rows = ([label, *(figures[label] for figures in results.values())] for label in labels)
    print_table(["Flow control at scale", *results], rows)
