"""``timeout``, against every way in which a job can be stuck."""
import asyncio
import ctypes
import logging
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import suppress
from datetime import timedelta
from importlib import import_module

import pytest
from asgiref.sync import sync_to_async
from django.db import connection, transaction

from django_activejob import ApplicationJob, JobTimeout, discard_on, perform_all_later, retry_on
from django_activejob.models import JobRecord
from tests.sample.jobs import Hold, Note
from tests.sample.models import Order
from tests.support import ledger
from tests.support.processes import is_running
from tests.support.project import record_of, states, wait_for_states
from tests.support.waiting import wait_until

SLOW_QUERIES = {
    "sqlite": "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT SUM(i) FROM n",
    "postgresql": "SELECT pg_sleep(600)",
    "mysql": "SELECT BENCHMARK(1e12, MD5('slow'))",
}
TIMEOUT = "django_activejob.errors.JobTimeout"


def in_sleep():
    time.sleep(600)


def in_a_socket_read():
    ours, theirs = socket.socketpair()
    ours.recv(1)


def in_a_program():
    with suppress(JobTimeout):  # First, so that it cannot land while the program starts.
        in_sleep()
    program = subprocess.Popen([sys.executable, "-c", "import signal; signal.pause()"])
    ledger.write(program.pid)
    program.wait()


def in_a_query():
    with transaction.atomic():
        Order.objects.create()
        connection.cursor().execute(SLOW_QUERIES[connection.vendor])


def in_a_regex():
    re.match(r"(a+)+$", "a" * 60 + "b")


def in_c_with_the_gil():
    """Like a loop in C, it heeds no signal and lets no other thread run. But it uses no CPU."""
    mutex = ctypes.create_string_buffer(128)
    for _ in range(2):
        ctypes.PyDLL(None).pthread_mutex_lock(mutex)


def catching(kind):
    def carry_on():
        while True:
            with suppress(kind):
                while True:  # Or the error could land between one ``with`` and the next.
                    time.sleep(0.01)

    return carry_on


catching_exception, catching_everything = catching(Exception), catching(BaseException)


async def in_an_await():
    await asyncio.sleep(600)


async def in_an_awaited_sleep():
    await sync_to_async(in_sleep)()


async def blocking_its_loop():
    in_sleep()


@discard_on(Exception)
class Stuck(ApplicationJob):
    timeout = timedelta(milliseconds=300)

    def perform(self, how):
        ledger.write(os.getpid())
        return globals()[how]()


@retry_on(JobTimeout, wait=0, attempts=2)
class StuckOnce(Stuck):
    def perform(self, how):
        if self.executions == 1:
            return super().perform(how)
        pids = [entry for entry in ledger.read() if isinstance(entry, int)]
        ledger.write({"still running": list(map(is_running, pids))})


class HangsInAHook(Stuck):
    atomic = True

    def perform(self):
        transaction.on_commit(in_sleep)


class CleansUp(Stuck):
    def perform(self):
        try:
            in_sleep()
        finally:
            for _ in range(50):
                Order.objects.create()


class JustInTime(ApplicationJob):
    timeout = 0.002

    def perform(self, seconds):
        Order.objects.exists()
        time.sleep(seconds)


class Unhurried(ApplicationJob):
    def perform(self):
        Order.objects.exists()
        time.sleep(0.001)


class Chatters(ApplicationJob):
    timeout = 0.005

    def perform(self):
        sys.setswitchinterval(2e-5)  # So that threads take turns at the worst moments too.
        while True:
            logging.getLogger("django.activejob").warning(".")
            import_module("json")


def outcomes(jobs):
    return {(each.state, each.error_class) for each in map(record_of, jobs)}


def test_with_one_thread_a_blocking_call_is_interrupted_with_no_process_replaced(project):
    ways = ["in_sleep", "in_a_socket_read", "in_a_regex", "catching_exception"]
    jobs = list(map(Stuck, [*ways, "in_an_await", "in_an_awaited_sleep"]))
    perform_all_later(jobs)

    project.drain()

    assert outcomes(jobs) == {("failed", TIMEOUT)}
    assert len(set(ledger.read())) == 1
    assert record_of(jobs[0]).error_message == "The job ran past its timeout of 0.3 s."
    assert all(record_of(job).attempts.get().duration >= 0.3 for job in jobs)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_slow_query_is_cancelled_on_the_server_with_no_process_replaced(any_project, threads):
    worker = any_project.start_worker(f"--threads={threads}")

    for count in range(1, threads + 1):  # So that it happens on other threads than the main one.
        job = Stuck.perform_later("in_a_query")
        wait_for_states(failed=count)
        assert outcomes([job]) == {("failed", TIMEOUT)}

    assert Order.objects.count() == 0 and "Replacing" not in worker.output
    if connection.vendor != "sqlite":
        server, statement = any_project.server, SLOW_QUERIES[connection.vendor]
        wait_until(lambda: statement not in server.query(server.list_statements))


def test_the_queries_with_which_a_job_cleans_up_are_not_cancelled(any_project):
    job = CleansUp.perform_later()

    any_project.drain()

    assert (outcomes([job]), Order.objects.count()) == ({("failed", TIMEOUT)}, 50)


@pytest.mark.parametrize(
    "how, processes", [("in_c_with_the_gil", 1), ("in_a_program", 2), ("blocking_its_loop", 1)]
)
def test_a_job_that_will_not_stop_is_killed_and_only_then_do_its_rules_apply(
    postgresql_project, how, processes
):
    job = StuckOnce.perform_later(how)
    Note.perform_later()

    postgresql_project.start_worker("--shutdown-timeout=600")

    wait_for_states(finished=2, timeout=15)
    assert {"still running": [False] * processes} in ledger.read()
    assert [each.error_class for each in record_of(job).attempts.all()] == [TIMEOUT]


def test_a_commit_hook_that_hangs_frees_the_slot_and_leaves_the_job_finished(postgresql_project):
    perform_all_later(HangsInAHook(), Note())

    postgresql_project.drain()

    assert states() == {"finished": 2}


def test_with_threads_stuck_jobs_free_their_slots_and_the_job_beside_them_finishes(any_project):
    stuck = list(map(Stuck, ["in_sleep", "in_a_socket_read", "catching_everything"]))
    perform_all_later(Hold("beside"), *stuck, *map(Hold, "abcd"))

    any_project.start_worker("--threads=4", "--shutdown-timeout=600")
    wait_until(lambda: all(f"{name} started" in ledger.read() for name in "abcd"), timeout=15)
    ledger.write("go")

    wait_for_states(finished=5, failed=3)
    assert outcomes(stuck) == {("failed", TIMEOUT)}
    assert ledger.read().count("beside started") == 1


def test_a_job_beside_one_that_holds_the_gil_goes_back_blameless(postgresql_project):
    beside = Hold.perform_later()
    postgresql_project.start_worker("--threads=2", "--shutdown-timeout=0.5")
    ledger.wait_for("held started")

    stuck = Stuck.perform_later("in_c_with_the_gil")
    wait_until(lambda: ledger.read().count("held started") == 2, timeout=15)

    assert not JobRecord.objects.filter(job_id=beside.job_id).exclude(deaths=None, executions=0)
    ledger.write("go")
    wait_for_states(finished=1, failed=1)
    assert outcomes([stuck]) == {("failed", TIMEOUT)}


@pytest.mark.parametrize("threads", [1, 3])
def test_a_timeout_that_falls_as_a_job_ends_never_lands_in_the_next(postgresql_project, threads):
    perform_all_later(job for n in range(300) for job in (JustInTime(n / 150_000), Unhurried()))

    output = postgresql_project.drain(f"--threads={threads}", "-v0")

    assert set(states()) <= {"finished", "failed"} and "Worker process" not in output
    failures = JobRecord.objects.filter(state="failed").values_list("job_class", "error_class")
    assert set(failures) == {(JustInTime.job_name, TIMEOUT)}


def test_a_timeout_leaves_no_lock_of_logging_or_of_imports_held(postgresql_project):
    perform_all_later(Chatters() for _ in range(150))

    output = postgresql_project.drain("--threads=4", "--shutdown-timeout=0", "-v0")

    assert states() == {"failed": 150} and "Replacing" not in output
