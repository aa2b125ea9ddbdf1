"""A job belongs to its worker for as long as that beats, and no longer."""
import signal

from django.utils import timezone

from django_activejob import ApplicationJob, operations, perform_all_later
from django_activejob.models import JobRecord, WorkerRecord
from django_activejob.models.worker_record import DatabaseClock
from django_activejob.worker.process import poller
from tests.sample.jobs import Hold, Noop, Note
from tests.sample.unruly import HoldsTheGIL, HoldsTheLock
from tests.support import ledger
from tests.support.processes import is_running
from tests.support.project import record_of, wait_for_states, worker_pids
from tests.support.servers import program
from tests.support.waiting import let_pass, wait_until

PERIOD = 1.5


class FailsLate(ApplicationJob):
    """The first run waits, and then fails. The second waits for longer, and succeeds."""

    def perform(self):
        is_first = "first" not in ledger.read()
        ledger.write("first" if is_first else "second")
        ledger.wait_for("go" if is_first else "go on")
        assert not is_first


class MakesItsProcessKeepClaims(ApplicationJob):
    def perform(self):
        poller.UNSTARTED_FOR_AT_MOST = 3600


def start_holding(project, *names, **options):
    """A worker for each name, each in the middle of a job."""
    perform_all_later(Hold(name).set(queue=name) for name in names)
    workers = [project.start_worker(f"--queues={name}", **options) for name in names]
    ledger.wait_for(*(f"{name} started" for name in names))
    return workers


def assert_nobody_was_taken_for_dead(workers, jobs):
    ledger.write("go")
    wait_for_states(finished=jobs)
    assert all(ledger.read().count(entry) == 1 for entry in ledger.read() if entry != "go")
    assert not any("stopped answering" in worker.output for worker in workers)


def test_a_job_that_runs_for_five_periods_starts_once_in_c_code_and_while_draining(any_project):
    any_project.lose_workers_after(PERIOD)
    [draining] = start_holding(any_project, "other")
    draining.signal(signal.SIGTERM)
    HoldsTheGIL.perform_later("gil", int(5 * PERIOD) + 1)
    workers = [draining, any_project.start_worker(), any_project.start_worker()]

    ledger.wait_for("gil ended")

    assert_nobody_was_taken_for_dead(workers, jobs=2)
    assert draining.wait() == 0


def test_a_frozen_workers_late_result_changes_nothing_and_it_starts_no_claimed_job(any_project):
    any_project.lose_workers_after(PERIOD)
    # The quick jobs earn a batch, so the notes are claimed along with the one that waits.
    late = FailsLate()
    perform_all_later(
        [MakesItsProcessKeepClaims(), *map(Noop, range(29)), late, *map(Note, range(5))]
    )
    frozen = any_project.start_worker()
    ledger.wait_for("first")
    wait_for_states(finished=30, running=6)
    frozen.signal_group(signal.SIGSTOP)
    pid = WorkerRecord.objects.get().pid
    any_project.start_worker("--processes=2")
    ledger.wait_for("second", *range(5))

    ledger.write("go")
    frozen.signal_group(signal.SIGCONT)
    wait_until(lambda: not is_running(pid))

    assert (record_of(late).state, record_of(late).attempts.count()) == ("running", 0)
    ledger.write("go on")
    wait_for_states(finished=36)
    assert len(ledger.read()) == len(set(ledger.read()))
    wait_until(lambda: len(worker_pids()) == 3)  # It has a new process, and is back at work.


def test_a_process_starts_no_job_while_its_heartbeat_is_stale(postgresql_project):
    postgresql_project.lose_workers_after(PERIOD)
    worker = postgresql_project.start_worker()
    worker_pids()
    worker.signal(signal.SIGSTOP)  # Only the supervisor.
    wait_until(lambda: not operations.live_workers())

    Note.perform_later()
    let_pass(1)
    assert ledger.read() == []

    worker.signal(signal.SIGCONT)
    ledger.wait_for("ran")


def test_after_an_outage_longer_than_the_period_no_live_worker_is_taken_for_dead(server_project):
    server_project.lose_workers_after(PERIOD)
    workers = start_holding(server_project, "a", "b")

    with server_project.server.stopped():
        let_pass(2 * PERIOD)
        workers[0].signal_group(signal.SIGSTOP)  # So that it is slower to come back.
    workers[1].wait_for_output("can be used again")
    let_pass(PERIOD)
    workers[0].signal_group(signal.SIGCONT)
    workers[0].wait_for_output("can be used again")
    let_pass(PERIOD)

    assert_nobody_was_taken_for_dead(workers, jobs=2)


def test_a_job_that_holds_sqlites_lock_for_five_periods_gets_nobody_declared_dead(project):
    project.lose_workers_after(1)
    workers = [*start_holding(project, "a"), project.start_worker("--queues=default")]
    HoldsTheLock.perform_later("lock")
    ledger.wait_for("lock started")

    let_pass(5)
    slower, quicker = workers
    slower.signal_group(signal.SIGSTOP)
    ledger.write("go")
    quicker.wait_for_output("can be used again")
    let_pass(1)
    slower.signal_group(signal.SIGCONT)

    assert_nobody_was_taken_for_dead(workers, jobs=2)
    assert [each.output.count("Waiting for the job tables") for each in workers] == [1, 1]


def test_hosts_whose_clocks_differ_by_minutes_do_not_take_each_other_for_dead(
    server_project, monkeypatch
):
    server_project.lose_workers_after(PERIOD)
    monkeypatch.setenv("FAKETIME_DONT_FAKE_MONOTONIC", "1")
    faketime = [program("faketime", "faketime"), "-m", "-f"]
    workers = [
        *start_holding(server_project, "ahead", through=[*faketime, "+5m"]),
        *start_holding(server_project, "behind", through=[*faketime, "-5m"]),
    ]
    earlier, later = sorted(WorkerRecord.objects.values_list("started_at", flat=True))
    assert (later - earlier).total_seconds() > 500

    let_pass(3 * PERIOD)

    assert_nobody_was_taken_for_dead(workers, jobs=2)


def test_a_worker_is_judged_by_its_own_period_and_only_after_a_chance_to_beat(postgresql_project):
    details = {"hostname": "a", "pid": 1, "threads": 1, "started_at": timezone.now()}
    silences = {"long period": (600, 300), "silent so far": (600, 9000), "dead": (1, 2)}
    for pk, (name, (lost_after, silent_for)) in enumerate(silences.items(), start=1):
        heartbeat = DatabaseClock() - silent_for
        WorkerRecord.objects.create(pk=pk, heartbeat=heartbeat, lost_after=lost_after, **details)
        job = Note.perform_later(name)
        JobRecord.objects.filter(job_id=job.job_id).update(state="running", worker=pk)

    postgresql_project.start_worker(settings={"ACTIVEJOB": {"WORKER_LOST_AFTER": 1}})

    wait_for_states(running=2, finished=1)
    assert ledger.read() == ["dead"]
