"""Starting, stopping and watching ``runjobs``."""
import multiprocessing
import os
import re
import signal
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from django_activejob import ApplicationJob, operations, perform_all_later
from django_activejob.models import Attempt, JobRecord
from tests.sample.jobs import Hold, Noop, Note, Raise
from tests.sample.models import Order
from tests.support import ledger
from tests.support.project import record_of
from tests.support.waiting import wait_until


class DiesOnce(ApplicationJob):
    def perform(self):
        ledger.write("ran")
        if len(ledger.read()) == 1:
            os.kill(os.getpid(), signal.SIGKILL)


class Increments(ApplicationJob):
    def perform(self):
        with transaction.atomic():
            order = Order.objects.select_for_update().get()
            order.name = str(int(order.name) + 1)
            order.save()


class UsesAPool(ApplicationJob):
    def perform(self):
        with multiprocessing.Pool(1) as pool:
            ledger.write(pool.map(abs, [-1]))


def states():
    return {state: count for state, count in operations.counts_by_state().items() if count}


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0] != "Z"
    except FileNotFoundError:
        return False


def test_it_says_what_it_serves_and_logs_each_job_once_whatever_debug_is(project):
    for debug in (False, True):
        job = Noop.set(queue="mail").perform_later()

        output = project.drain("--queues=urgent,mail*", "--threads=2", settings={"DEBUG": debug})

        assert "Serving queues urgent, then mail* with 1 process of 2 threads" in output
        assert re.findall(rf"INFO (\w+) \S+ {job.job_id}", output) == ["Started", "Finished"]
        assert output.count(job.job_id) == 2


def test_verbosity_zero_keeps_only_warnings(project):
    perform_all_later(Noop(), Raise())

    output = project.drain("-v0")

    assert "ERROR Failed" in output and "INFO" not in output


def test_a_final_failure_mails_the_admins_under_stock_logging(project):
    Raise.perform_later()
    mail = "django.core.mail.backends.console.EmailBackend"

    output = project.drain(settings={"ADMINS": [["Ops", "ops@example.com"]], "EMAIL_BACKEND": mail})

    assert output.count("To: ops@example.com") == 1


def test_a_projects_own_console_format_is_respected(project):
    logging = {
        "version": 1,
        "formatters": {"own": {"format": "own: %(message)s"}},
        "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "own"}},
        "root": {"handlers": ["console"]},
    }
    Noop.perform_later()

    lines = project.drain(settings={"LOGGING": logging}).splitlines()

    assert [line.split()[:2] for line in lines] == [
        ["own:", word] for word in ("Serving", "Started", "Finished", "Stopped:")
    ]


@pytest.mark.parametrize(
    "option, message",
    [
        ("--processes=0", "whole number from 1"),
        ("--threads=many", "not 'many'"),
        ("--queues= ", "must not be empty"),
        ("--shutdown-timeout=nan", "not 'nan'"),
    ],
)
def test_a_bad_option_is_refused_without_a_traceback(project, option, message):
    worker = project.manage("runjobs", option)

    assert worker.wait() != 0
    assert message in worker.output and "Traceback" not in worker.output


def test_before_migrate_it_says_so_in_one_line(project, tmp_path):
    empty = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": str(tmp_path / "db")}}

    worker = project.manage("runjobs", settings={"DATABASES": empty})

    assert worker.wait() == 1
    assert worker.output == (
        "CommandError: The job tables do not exist yet. Run: python manage.py migrate\n"
    )


def test_processes_and_threads_run_jobs_side_by_side(any_project):
    perform_all_later(map(Hold, "abcd"))

    any_project.start_worker("--processes=2", "--threads=2")

    ledger.wait_for(*(f"{name} started" for name in "abcd"))
    assert [worker.threads for worker in operations.live_workers()] == [2, 2]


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


def test_no_job_waits_behind_a_slow_one_and_results_do_not_wait_for_it(any_project):
    perform_all_later([*(Noop() for _ in range(30)), Hold(), Note()])
    any_project.start_worker()
    ledger.wait_for("held started")

    wait_until(lambda: states() == {"finished": 30, "running": 1, "queued": 1})
    any_project.drain()

    assert ledger.read() == ["held started", "ran"]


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


def test_jobs_that_read_and_then_write_do_not_lock_each_other_out(any_project):
    Order.objects.create(name="0")
    perform_all_later(Increments() for _ in range(200))

    any_project.drain("--processes=2", "--threads=4")

    assert (states(), Order.objects.get().name) == ({"finished": 200}, "200")


def test_workers_start_where_processes_are_spawned_and_jobs_may_start_their_own(project):
    for method in ("spawn", "fork"):
        UsesAPool.perform_later()
        output = project.python(
            "-c",
            f"import multiprocessing; multiprocessing.set_start_method({method!r})\n"
            "from django.core.management import execute_from_command_line as execute\n"
            "execute(['manage.py', 'runjobs', '--burst', '--processes=1'])",
        ).succeed()
        assert "INFO Finished" in output

    assert ledger.read() == [[1], [1]]


def test_old_finished_and_discarded_jobs_are_pruned_and_failed_ones_never(any_project):
    ages = [
        ("finished", 0.9),
        ("finished", 1.1),
        ("discarded", 6),
        ("discarded", 8),
        ("failed", 999),
    ]
    jobs = [Raise.perform_later() for _ in ages]
    any_project.drain()
    for job, (state, days) in zip(jobs, ages):
        ended = timezone.now() - timedelta(days=days)
        JobRecord.objects.filter(job_id=job.job_id).update(state=state, finished_at=ended)

    any_project.drain()

    kept = set(JobRecord.objects.values_list("job_id", flat=True))
    assert [job.job_id in kept for job in jobs] == [True, False, True, False, True]
    assert Attempt.objects.count() == 3
