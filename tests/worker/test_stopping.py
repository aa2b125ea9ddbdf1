"""SIGTERM and Ctrl-C."""
import os
import signal
import subprocess
import sys
import threading

import pytest
from django.utils import timezone

from django_activejob import ApplicationJob, operations, perform_all_later
from django_activejob.models import JobRecord, WorkerRecord
from tests.sample.jobs import Hold, Noop, Note
from tests.sample.unruly import HoldsTheLock
from tests.support import ledger
from tests.support.project import record_of, states, worker_pids
from tests.support.proxy import Proxy
from tests.support.waiting import wait_until


class RunsAProgram(ApplicationJob):
    def perform(self):
        script = "from tests.support import ledger; ledger.write('started'); ledger.wait_for('go')"
        subprocess.run([sys.executable, "-c", script], check=True)


class LeavesAThread(ApplicationJob):
    def perform(self):
        threading.Thread(target=threading.Event().wait).start()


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
    Hold.perform_later()
    worker = project.start_worker(f"--shutdown-timeout={timeout}")
    ledger.wait_for("held started")

    for _ in range(signals):
        worker.signal(signal.SIGTERM)
        worker.wait_for_output("Stopping.")

    worker.succeed()
    assert states() == {"queued": 1} and not JobRecord.objects.exclude(executions=0)


def test_ctrl_c_spares_a_program_that_a_job_is_running(project):
    RunsAProgram.perform_later()
    worker = project.start_worker()
    ledger.wait_for("started")

    worker.signal_group(signal.SIGINT)
    worker.wait_for_output("Stopping.")
    ledger.write("go")

    worker.succeed()
    assert states() == {"finished": 1}


def test_a_stop_gets_through_while_a_job_holds_sqlites_lock(project):
    job = HoldsTheLock.perform_later()
    settings = {"ACTIVEJOB": {"WORKER_LOST_AFTER": 0.6}}
    worker = project.start_worker("--shutdown-timeout=0", settings=settings)
    ledger.wait_for("held started")
    wait_until(lambda: "Waiting for the job tables" in worker.output)

    worker.signal(signal.SIGTERM)

    assert (worker.wait(), record_of(job).state) == (0, "queued")


def test_an_idle_worker_stops_although_its_database_is_down(server_project):
    worker = server_project.start_worker("--shutdown-timeout=600")
    wait_until(operations.live_workers)
    with server_project.server.stopped():
        worker.wait_for_output("Waiting for the job tables")
        worker.signal(signal.SIGTERM)
        assert worker.wait() == 0


def test_a_second_signal_gets_through_while_the_database_is_silent(server_project):
    proxy = server_project.enter_context(Proxy(server_project.server))
    Hold.perform_later()
    patient = {"DATABASES": proxy.databases(), "ACTIVEJOB": {"WORKER_LOST_AFTER": 6000}}
    worker = server_project.start_worker("--shutdown-timeout=600", settings=patient)
    ledger.wait_for("held started")
    proxy.go_silent()

    for _ in range(2):
        worker.signal(signal.SIGTERM)
        worker.wait_for_output("Stopping.")

    assert "left for the next worker to recover" in worker.succeed()


def test_a_thread_that_a_job_left_behind_does_not_hold_up_the_end(postgresql_project):
    LeavesAThread.perform_later()

    postgresql_project.drain("--shutdown-timeout=0.2")

    assert states() == {"finished": 1}


def test_a_process_that_is_told_to_stop_on_its_own_is_replaced(postgresql_project):
    postgresql_project.start_worker()
    [first] = worker_pids()

    os.kill(first, signal.SIGTERM)

    wait_until(lambda: first not in worker_pids())


def test_processes_that_cannot_start_are_a_fatal_stop(postgresql_project, tmp_path):
    (tmp_path / "doomed.py").write_text(
        "import os\nfrom tests.settings import *\n"
        "os.register_at_fork(after_in_child=lambda: os._exit(7))\n"
    )

    worker = postgresql_project.start_worker(f"--pythonpath={tmp_path}", "--settings=doomed")

    assert worker.wait() == 1
    assert "CommandError: Worker processes fail as they start" in worker.output


def test_a_fault_in_the_supervisor_stops_it_cleanly_but_not_with_zero(postgresql_project, tmp_path):
    (tmp_path / "faulty.py").write_text(
        "from django.db.models.signals import pre_delete\nfrom tests.settings import *\n"
        "pre_delete.connect(lambda **details: 1 / 0, weak=False)\n"
    )
    postgresql_project.lose_workers_after(3)
    Hold.perform_later()
    worker = postgresql_project.start_worker(f"--pythonpath={tmp_path}", "--settings=faulty")
    ledger.wait_for("held started")
    details = {"hostname": "a", "pid": 1, "threads": 1, "started_at": timezone.now()}
    WorkerRecord.objects.create(pk=1, heartbeat=0, lost_after=0, **details)

    worker.wait_for_output("Stopping.")
    ledger.write("go")

    assert (worker.wait(), states()) == (1, {"finished": 1})
    assert "ZeroDivisionError" in worker.output
