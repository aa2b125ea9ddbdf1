"""Five minutes at full load on PostgreSQL, with pruning: ``python -m tests.benchmarks.steady``."""
import time
from contextlib import closing, nullcontext

from django.db import connection

from django_activejob import perform_all_later
from django_activejob.models import JobRecord
from tests.benchmarks.tables import print_table
from tests.sample.jobs import Noop
from tests.support.project import Project, migrate
from tests.support.servers import PostgreSQL
from tests.support.waiting import let_pass

MINUTES = 5
BACKLOG, JOBS_PER_CALL = 10_000, 1000


def jobs_a_second(seconds):
    """It enqueues as fast as the workers keep up. The last of each call's jobs shows if they do."""
    began, count, marks = time.monotonic(), 0, []
    while time.monotonic() - began < seconds:
        if len(marks) * JOBS_PER_CALL < BACKLOG:
            count += perform_all_later(jobs := [Noop(n) for n in range(JOBS_PER_CALL)])
            marks.append(jobs[-1].job_id)
        elif JobRecord.objects.filter(job_id=marks[0], finished_at=None).exists():
            let_pass(0.02)
        else:
            del marks[0]
    return (count - len(marks) * JOBS_PER_CALL) / (time.monotonic() - began)


def holding_back_vacuum():
    bystander = connection.copy()
    bystander.cursor().execute("BEGIN; SELECT txid_current()")
    return closing(bystander)


def measure(hindrance):
    with PostgreSQL(durable=True) as server:
        migrate(server.databases())
        with Project(server) as project:
            project.set_options(KEEP_FINISHED=10)
            with project.start_worker("--processes=2"), hindrance():
                rates = [jobs_a_second(60) for _ in range(MINUTES)]
            return *rates, JobRecord.objects.count()


if __name__ == "__main__":
    cases = {"Undisturbed": nullcontext, "While a transaction stays open": holding_back_vacuum}
    print_table(
        ["Jobs a second in minute", *map(str, range(1, MINUTES + 1)), "Rows at the end"],
        ([label, *measure(hindrance)] for label, hindrance in cases.items()),
    )
