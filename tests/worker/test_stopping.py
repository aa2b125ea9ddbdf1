"""SIGTERM and Ctrl-C."""
import signal
import subprocess
import sys

import pytest

from django_activejob import ApplicationJob, operations, perform_all_later
from tests.sample.jobs import Hold, Noop, Note
from tests.support import ledger
from tests.support.project import record_of, states
from tests.support.waiting import wait_until


class RunsAProgram(ApplicationJob):
    def perform(self):
        script = "from tests.support import ledger; ledger.write('started'); ledger.wait_for('go')"
        subprocess.run([sys.executable, "-c", script], check=True)


class HoldsTheLock(Hold):
    atomic = True


@pytest.mark.parametrize("how", ["SIGTERM", "Ctrl-C"])
def test_a_stop_lets_the_running_job_end_and_starts_no_other(any_project, how):
    # The quick jobs earn a batch, so the last ones are claimed along with the one that holds.
    perform_all_later([*(Noop() for _ in range(30)), Hold(), Note(), Note()])
    worker = any_project.start_worker()
    ledger.wait_for("held started")

    worker.signal(signal.SIGTERM) if how == "SIGTERM" else worker.signal_group(signal.SIGINT)
    worker.wait_for_output("Stopping.")
    ledger.write("go")

    assert "Traceback" not in worker.succeed()
    assert ledger.read() == ["held started", "go", "held ended"]
    assert (states(), operations.live_workers()) == ({"finished": 31, "queued": 2}, [])


@pytest.mark.parametrize("timeout, signals", [(0.1, 1), (600, 2)])
def test_a_job_that_outlasts_the_stop_goes_back_with_no_attempt_used(project, timeout, signals):
    job = Hold.perform_later()
    worker = project.start_worker(f"--shutdown-timeout={timeout}")
    ledger.wait_for("held started")

    for _ in range(signals):
        worker.signal(signal.SIGTERM)
        worker.wait_for_output("Stopping.")

    worker.succeed()
    assert (record_of(job).state, record_of(job).executions) == ("queued", 0)


def test_ctrl_c_spares_a_program_that_a_job_is_running(project):
    job = RunsAProgram.perform_later()
    worker = project.start_worker()
    ledger.wait_for("started")

    worker.signal_group(signal.SIGINT)
    worker.wait_for_output("Stopping.")
    ledger.write("go")

    worker.succeed()
    assert record_of(job).state == "finished"


def test_a_stop_gets_through_while_a_job_holds_sqlites_lock(project):
    job = HoldsTheLock.perform_later()
    settings = {"ACTIVEJOB": {"WORKER_LOST_AFTER": 0.6}}
    worker = project.start_worker("--shutdown-timeout=0", settings=settings)
    ledger.wait_for("held started")
    wait_until(lambda: "database is locked" in worker.output, timeout=20)

    worker.signal(signal.SIGTERM)

    assert (worker.wait(), record_of(job).state) == (0, "queued")


def test_an_idle_worker_stops_although_its_database_is_down(server_project):
    worker = server_project.start_worker("--shutdown-timeout=600")
    wait_until(operations.live_workers)
    server_project.server.stop()
    try:
        wait_until(lambda: worker.output.count("Waiting for the job tables") == 2)
        worker.signal(signal.SIGTERM)
        assert worker.wait() == 0
    finally:
        server_project.server.start()
