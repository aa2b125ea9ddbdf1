"""Prune a million rows on each database: ``python -m tests.benchmarks.pruning``."""
import re
import time
from datetime import timedelta
from pathlib import Path

from django.utils import timezone

from django_activejob import perform_all_later
from django_activejob.models import JobRecord
from tests.sample.jobs import Noop
from tests.support.project import Project, migrate, worker_pids
from tests.support.servers import DATABASE_SERVERS
from tests.support.waiting import wait_until

ROWS = 1_000_000
LOG_EACH_STATEMENTS_TIME = {
    "version": 1,
    "formatters": {"time": {"format": "took %(duration)f"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "time"}},
    "loggers": {"django.db.backends": {"handlers": ["console"], "level": "DEBUG"}},
}


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def measure(project):
    settings = {"DEBUG": True, "LOGGING": LOG_EACH_STATEMENTS_TIME}
    with project.start_worker(settings=settings) as idle:
        worker_pids()
        baseline = peak_megabytes(idle.pid)
    perform_all_later(map(Noop, range(ROWS)))
    JobRecord.objects.update(state="finished", finished_at=timezone.now() - timedelta(days=2))

    worker, began = project.start_worker(settings=settings), time.perf_counter()
    last = JobRecord.objects.filter(state="finished").order_by("finished_at").values("pk")
    wait_until(lambda: not last[:1], timeout=1800)
    seconds = time.perf_counter() - began
    slowest = max(map(float, re.findall(r"took ([\d.]+)", worker.output)))
    return f"{seconds:.0f} s | {slowest:.2f} s | {peak_megabytes(worker.pid) - baseline:.0f} MB"


def main():
    print("| Pruning a million rows | In all | Slowest statement | Memory added |")
    print("|---|--:|--:|--:|")
    for kind in DATABASE_SERVERS.values():
        with kind(durable=True) as server:
            migrate(server.databases())
            with Project(server) as project:
                print(f"| {kind.__name__} | {measure(project)} |")


if __name__ == "__main__":
    main()
