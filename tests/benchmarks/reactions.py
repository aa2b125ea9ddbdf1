"""How soon workers heed a person: ``python -m tests.benchmarks.reactions``."""
import os
import tempfile
import time

from django_activejob import operations, perform_all_later
from django_activejob.models import JobRecord
from tests.benchmarks.tables import print_table
from tests.sample.jobs import Noop, Stamp
from tests.support import ledger
from tests.support.project import Project, migrate
from tests.support.servers import PostgreSQL, Redis
from tests.support.waiting import let_pass, wait_until

ROUNDS, RQWORKER_JOBS = 4, 500


def react(number):
    """Seconds to the last start after a pause, to the first after resuming, and to a job's end."""
    perform_all_later(Stamp(0.02) for _ in range(200))
    let_pass(0.5 + number * 0.27)  # So that it falls at another point of the workers' rounds.
    paused_at = time.monotonic()
    operations.pause("default", "a benchmark")
    let_pass(3)
    starts, resumed_at = ledger.read(), time.monotonic()
    operations.resume("default", "a benchmark")
    first = wait_until(lambda: ledger.read()[len(starts) :])[0]

    wait_until(lambda: len(ledger.read()) == 201 * number + 200)
    job = Stamp.perform_later(600)
    wait_until(lambda: len(ledger.read()) == 201 * number + 201)
    wait_until(lambda: operations.cancellable([job.job_id]))
    cancelled_at = time.monotonic()
    operations.cancel(job.job_id, "a benchmark")
    wait_until(JobRecord.objects.filter(job_id=job.job_id, state="discarded").exists)
    return starts[-1] - paused_at, first - resumed_at, time.monotonic() - cancelled_at


def reactions(project):
    project.start_worker()
    return list(map(max, zip(*map(react, range(ROUNDS)))))


def rate_under_rqworker(project, worker_class):
    perform_all_later(Stamp(), *(Noop() for _ in range(RQWORKER_JOBS)), Stamp())
    project.manage("rqworker", "default", "--burst", f"--worker-class={worker_class}").succeed()
    began, ended = ledger.read()
    return [RQWORKER_JOBS / (ended - began)]


def measured(server, adapter, measure, *arguments):
    with tempfile.TemporaryDirectory() as folder, Redis() as redis, Project(server) as project:
        os.environ["TEST_LEDGER"] = f"{folder}/ledger"
        return measure(project.use(adapter, redis), *arguments)


if __name__ == "__main__":
    with PostgreSQL(durable=True) as server:
        migrate(server.databases())
        names = ("database", "sidekiq", "rq", "celery")
        rows = ([f"`{name}`", *measured(server, name, reactions)] for name in names)
        print_table(["Seconds, at most", "Pause", "Resume", "Cancel"], rows)
        kinds = ("rq.Worker", "rq.SimpleWorker")
        rows = ([f"`{kind}`", *measured(server, "rq", rate_under_rqworker, kind)] for kind in kinds)
        print_table(["Under `rqworker`", "Empty jobs a second"], rows)
