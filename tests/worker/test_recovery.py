"""Workers and databases that go away."""
import os
import signal

import pytest
from django.db import connection
from django.utils import timezone

from django_activejob import ApplicationJob, operations, perform_all_later
from django_activejob.models import JobRecord, WorkerRecord
from tests.sample.jobs import Hold, Increments, Note
from tests.sample.models import Order
from tests.support import ledger
from tests.support.project import record_of, states
from tests.support.waiting import wait_until


class DiesOnce(ApplicationJob):
    def perform(self):
        ledger.write("ran")
        if len(ledger.read()) == 1:
            os.kill(os.getpid(), signal.SIGKILL)


class TellsItsIsolation(ApplicationJob):
    def perform(self):
        with connection.cursor() as cursor:
            cursor.execute("SELECT CONNECTION_ID(), @@tx_isolation")
            ledger.write(cursor.fetchone())


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0] != "Z"
    except FileNotFoundError:
        return False


def test_a_process_that_dies_is_replaced_and_its_job_runs_again(any_project):
    job = DiesOnce.perform_later()

    output = any_project.drain()

    assert "was killed by signal 9. Starting another." in output
    assert (record_of(job).state, record_of(job).executions) == ("finished", 1)


def test_the_jobs_of_a_killed_worker_are_recovered_and_a_live_ones_are_not(any_project):
    any_project.configure(ACTIVEJOB={"WORKER_LOST_AFTER": 1.5})
    perform_all_later(Hold(name).set(queue=name) for name in ("live", "killed"))
    any_project.start_worker("--queues=live")
    doomed = any_project.start_worker("--queues=killed")
    ledger.wait_for("live started", "killed started")

    doomed.signal_group(signal.SIGKILL)
    wait_until(lambda: states() == {"running": 1, "queued": 1})
    ledger.write("go")
    any_project.drain()

    wait_until(lambda: states() == {"finished": 2})
    assert (ledger.read().count("live started"), ledger.read().count("killed started")) == (1, 2)


def test_a_new_worker_lets_a_silent_one_beat_before_it_judges_it(project):
    job = Note.perform_later()
    details = {"hostname": "a", "queues": "*", "threads": 1, "started_at": timezone.now()}
    WorkerRecord.objects.create(pk=1, heartbeat=0, **details)
    JobRecord.objects.update(state="running", worker=1)

    patient = project.start_worker(settings={"ACTIVEJOB": {"WORKER_LOST_AFTER": 600}})
    Note.perform_later("later")
    patient.wait_for_output("Finished")
    assert record_of(job).state == "running"
    patient.signal(signal.SIGTERM)
    patient.succeed()

    project.drain(settings={"ACTIVEJOB": {"WORKER_LOST_AFTER": 1}})
    assert ledger.read() == ["later", "ran"]


@pytest.mark.server
def test_a_connection_that_the_server_ended_is_set_up_afresh(open_project):
    project = open_project("mariadb")
    TellsItsIsolation.perform_later()
    project.start_worker()
    [(session, _)] = wait_until(ledger.read)

    connection.cursor().execute(f"KILL {session}")
    TellsItsIsolation.set(wait=0.3).perform_later()

    assert wait_until(lambda: ledger.read()[1:])[0][1] == "READ-COMMITTED"


def test_processes_leave_when_their_supervisor_is_killed(project):
    worker = project.start_worker()
    pid = wait_until(lambda: next((each.pid for each in operations.live_workers()), None))

    worker.signal(signal.SIGKILL)

    wait_until(lambda: not is_running(pid))


def test_a_worker_outlasts_a_restart_of_its_database(server_project):
    Order.objects.create(name="0")
    perform_all_later(Increments(), Hold(), Increments())
    worker = server_project.start_worker()
    ledger.wait_for("held started")

    server_project.server.stop()
    try:
        ledger.write("go")
        worker.wait_for_output("Waiting for the job tables")
    finally:
        server_project.server.start()
        server_project.configure()

    wait_until(lambda: "running" not in states() and "queued" not in states())
    Increments.perform_later()
    wait_until(lambda: JobRecord.objects.order_by("pk").last().state == "finished")
    assert ledger.read().count("held started") == 1
    assert JobRecord.objects.get(job_class=Hold.job_name).state == "finished"
