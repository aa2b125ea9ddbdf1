"""Processes that are killed, and jobs that kill them."""
import os
import random
import signal
import time

import pytest
from django.db import connection
from django.db.models import F

from django_activejob import after_discard, operations, perform_all_later
from django_activejob.models import JobRecord, WorkerRecord
from tests.sample.jobs import Hold, Noop, Note
from tests.sample.models import Tally
from tests.sample.unruly import Poison, Tallies, die
from tests.support import ledger
from tests.support.processes import is_running
from tests.support.project import jobs_command, record_of, states, wait_for_states, worker_pids
from tests.support.waiting import let_pass, wait_until

CRASHED = "django_activejob.errors.WorkerCrashed"


class Dawdles(Note):
    def perform(self, text):
        time.sleep(0.005)
        super().perform(text)


class PoisonToTheEnd(Poison):
    @after_discard
    def mourn(self, error):
        die("kill")


class LocksAndForks(Hold):
    atomic = True

    def perform(self):
        Tally.objects.update(number=F("number") + 1)
        if os.fork() == 0:
            signal.pause()
        super().perform()


def test_what_a_killed_job_forked_does_not_keep_its_locks(server_project):
    Tally.objects.create(number=0)
    LocksAndForks.perform_later()
    server_project.start_worker()
    ledger.wait_for("held started")

    os.kill(worker_pids()[0], signal.SIGKILL)
    ledger.write("go")

    wait_for_states(finished=1)
    assert Tally.objects.get().number == 1


def test_the_jobs_of_a_killed_process_are_recovered_at_once_and_use_no_attempt(any_project):
    any_project.lose_workers_after(600)
    # The quick jobs earn a batch, so the last one is claimed along with the one that holds.
    perform_all_later([*(Noop() for _ in range(30)), Hold(), Note()])
    worker = any_project.start_worker()
    ledger.wait_for("held started")

    os.kill(wait_until(operations.live_workers)[0].pid, signal.SIGKILL)
    wait_until(lambda: ledger.read().count("held started") == 2)
    ledger.write("go")

    wait_for_states(finished=32)
    assert set(JobRecord.objects.values_list("executions", "error_class")) == {(1, "")}
    assert ledger.read().count("ran") == 1 and "was killed by signal 9" in worker.output


@pytest.mark.parametrize("threads", [1, 4])
def test_the_job_of_a_killed_tree_finishes_elsewhere_and_a_live_ones_is_left(any_project, threads):
    any_project.lose_workers_after(2)
    Hold.perform_later("killed")
    doomed = any_project.start_worker()
    ledger.wait_for("killed started")
    Hold.perform_later("live")
    any_project.start_worker(f"--threads={threads}", f"--processes={2 if threads == 1 else 1}")
    ledger.wait_for("live started")

    doomed.signal_group(signal.SIGKILL)
    wait_until(lambda: ledger.read().count("killed started") == 2, timeout=2 + 10)
    ledger.write("go")

    wait_for_states(finished=2)
    assert ledger.read().count("live started") == 1
    assert set(JobRecord.objects.values_list("executions", flat=True)) == {1}


def test_when_only_the_supervisor_is_killed_its_processes_finish_up_and_leave(any_project):
    perform_all_later([*(Noop() for _ in range(30)), Hold(), Note()])
    worker = any_project.start_worker()
    ledger.wait_for("held started")
    [pid] = worker_pids()

    worker.signal(signal.SIGKILL)
    worker.wait()
    ledger.write("go")

    wait_until(lambda: not is_running(pid))
    assert states() == {"finished": 31, "queued": 1}


def test_an_orphans_long_job_is_over_before_anyone_reruns_it(postgresql_project):
    postgresql_project.lose_workers_after(2)
    Hold.perform_later()
    worker = postgresql_project.start_worker()
    ledger.wait_for("held started")
    [pid] = worker_pids()
    postgresql_project.start_worker()

    worker.signal(signal.SIGKILL)

    wait_until(lambda: ledger.read().count("held started") == 2)
    assert not is_running(pid)


def test_a_job_that_kills_its_process_fails_alone_and_those_beside_it_finish(any_project):
    jobs = list(map(Dawdles, range(200)))
    jobs.insert(100, Poison())
    perform_all_later(jobs)

    any_project.drain("--threads=4")

    assert states() == {"finished": 200, "failed": 1}
    assert set(ledger.read()) == {*range(200), "poison", "WorkerCrashed"}
    assert ledger.read().count("poison") <= 4  # Once among others, and three times alone.
    assert record_of(jobs[100]).error_class == CRASHED


@pytest.mark.parametrize("how", ["exit", "segfault"])
def test_three_deaths_fail_a_job_past_its_rules_and_a_person_can_retry_it(postgresql_project, how):
    job = Poison.perform_later(how)

    output = postgresql_project.drain()

    assert ledger.read() == ["poison"] * 3 + ["WorkerCrashed"]
    assert f"ERROR Failed {job.job_name}" in output
    assert [each.error_class for each in record_of(job).attempts.all()] == [CRASHED]

    ledger.write("mended")
    jobs_command("retry", job.job_id, "--no-input")
    postgresql_project.drain()
    assert states() == {"finished": 1}


def test_a_job_whose_last_callback_kills_too_still_ends(postgresql_project):
    job = PoisonToTheEnd.perform_later()

    postgresql_project.drain()

    assert (record_of(job).state, record_of(job).error_class) == ("failed", CRASHED)


def test_a_job_that_takes_the_whole_tree_down_is_told_from_the_rest_of_its_batch(
    postgresql_project,
):
    postgresql_project.lose_workers_after(0.6)
    perform_all_later([*(Noop() for _ in range(30)), Poison("tree"), *(Noop() for _ in range(9))])

    codes = []
    while codes[-1:] != [0] and len(codes) < 9:
        wait_until(lambda: not operations.live_workers())
        codes.append(postgresql_project.manage("runjobs", "--burst", "--processes=1").wait())

    assert (codes, states()) == ([-9] * 4 + [0], {"finished": 39, "failed": 1})


def test_a_suspect_that_a_stop_cuts_short_is_still_rerun_alone(postgresql_project):
    job = Hold.perform_later()
    worker = postgresql_project.start_worker("--threads=2", "--shutdown-timeout=0")
    ledger.wait_for("held started")
    os.kill(worker_pids()[0], signal.SIGKILL)
    wait_until(lambda: ledger.read().count("held started") == 2)

    worker.signal(signal.SIGTERM)
    worker.succeed()

    assert (record_of(job).state, record_of(job).deaths) == ("retrying", 1)
    assert "run again alone" in jobs_command("show", job.job_id)


def test_across_many_kills_each_atomic_jobs_writes_happen_exactly_once(any_project):
    chance, enqueued, killed = random.Random(3), 0, set()
    worker = any_project.start_worker("--processes=2", "--threads=2")
    busy = WorkerRecord.objects.filter(is_fetching=True, threads=2)
    kills = 20 if connection.vendor == "sqlite" else 50  # It is among the quick tests.

    while len(killed) < kills:
        if states().get("queued", 0) < 40:
            numbers = range(enqueued, enqueued + 40)
            enqueued += perform_all_later(Tallies(n, chance.random() / 50) for n in numbers)
        victims = sorted(set(busy.values_list("pid", flat=True)) - killed)
        let_pass(chance.random() / 25)
        if victims:
            os.kill(victim := chance.choice(victims), signal.SIGKILL)
            killed.add(victim)

    wait_for_states(finished=enqueued)
    assert sorted(Tally.objects.values_list("number", flat=True)) == list(range(enqueued))
    assert worker.output.count("was killed by signal 9") == kills
