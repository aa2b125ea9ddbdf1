"""What a job costs its server: ``python -m tests.benchmarks.ceilings``."""
import os
from pathlib import Path

from django_activejob import operations
from tests.benchmarks.tables import print_table
from tests.sample.jobs import Noop
from tests.support.processes import family_of
from tests.support.project import Project, migrate, states
from tests.support.servers import MariaDB, PostgreSQL, Redis

PLACES = {
    "PostgreSQL": (PostgreSQL, "database", 20_000),
    "MariaDB": (MariaDB, "database", 20_000),
    "`sidekiq`": (PostgreSQL, "sidekiq", 50_000),
    "`rq`": (PostgreSQL, "rq", 50_000),
    "`celery`": (PostgreSQL, "celery", 10_000),
}
ROWS = ["To enqueue one by one", "To run", "So, jobs a second for a core"]


def seconds_used_by(server):
    """With the processes that it has had, since PostgreSQL has one for each connection."""
    stats = (Path(f"/proc/{pid}/stat").read_text() for pid in family_of(server.process.pid))
    ticks = sum(int(field) for text in stats for field in text.rpartition(")")[2].split()[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def column(kind, adapter, count):
    with kind(durable=True) as database, Redis(durable=True) as redis:
        migrate(database.databases())
        with Project(database) as project:
            project.use(adapter, redis).configure(NOTE_FINISHES=False)
            server = database if adapter == "database" else redis
            at_first = seconds_used_by(server)
            for _ in range(count):
                Noop.perform_later()
            when_enqueued = seconds_used_by(server)
            project.drain("--processes=2", "-v0")
            at_last = seconds_used_by(server)
            assert set(states()) <= {"finished"} and not operations.Status().without_a_row("queued")
    spent = [when_enqueued - at_first, at_last - when_enqueued]
    return [*(seconds / count * 1e6 for seconds in spent), count / sum(spent)]


if __name__ == "__main__":
    columns = [column(*place) for place in PLACES.values()]
    print_table(["The server's microseconds", *PLACES], zip(ROWS, *columns))
