"""Pausing a queue."""
import signal

from django_activejob import perform_all_later
from tests.sample.jobs import Echo, Note
from tests.sample.unruly import Poison
from tests.support import ledger
from tests.support.project import jobs_command, wait_for_states
from tests.support.waiting import let_pass


def test_a_running_worker_heeds_a_pause_and_a_resumption_and_the_next_does_too(postgresql_project):
    worker = postgresql_project.start_worker()
    Note.set(queue="other").perform_later("before")
    ledger.wait_for("before")

    jobs_command("pause", "other")
    let_pass(2)
    perform_all_later(each.set(queue="other") for each in (Note("a"), Echo(1), Note("b")))
    Note.perform_later("beside")
    ledger.wait_for("beside")
    worker.signal(signal.SIGTERM)
    worker.succeed()
    postgresql_project.drain("--queues=other,default")
    assert ledger.read() == ["before", "beside"]

    postgresql_project.start_worker()
    Note.perform_later("restarted")
    ledger.wait_for("restarted")
    jobs_command("resume", "other")
    wait_for_states(finished=6)
    assert ledger.read()[3:] == ["a", "b"]


def test_a_job_that_waits_to_run_alone_waits_for_its_queue_too(postgresql_project):
    PausesAndDies.perform_later()

    postgresql_project.drain()

    assert ledger.read() == ["poison"]
    wait_for_states(retrying=1)


class PausesAndDies(Poison):
    def perform(self):
        jobs_command("pause", "default")
        super().perform()
