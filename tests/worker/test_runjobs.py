"""Starting ``runjobs``, and how it shares out and clears up jobs."""
import multiprocessing
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from django_activejob import ApplicationJob, operations, perform_all_later
from django_activejob.models import Attempt, JobRecord
from tests.sample.jobs import Hold, Increments, Noop, Note, Raise
from tests.sample.models import Order
from tests.sample.unruly import HoldsTheGIL
from tests.support import ledger
from tests.support.project import states, wait_for_states
from tests.support.waiting import wait_until


class UsesAPool(ApplicationJob):
    def perform(self):
        with multiprocessing.Pool(1) as pool:
            ledger.write(pool.map(abs, [-1]))


@pytest.mark.parametrize(
    "option, message",
    [
        ("--processes=0", "whole number from 1"),
        ("--threads=many", "not 'many'"),
        ("--queues= ", "must not be empty"),
        ("--shutdown-timeout=nan", "not 'nan'"),
        ("--max-memory=1G", "whole number from 1"),
        ("--reload", "Give one of them"),
    ],
)
def test_a_bad_option_is_refused_without_a_traceback(project, option, message):
    worker = project.manage("runjobs", "--burst", option)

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


def test_no_job_waits_behind_a_slow_one_and_results_do_not_wait_for_it(any_project):
    perform_all_later([*(Noop() for _ in range(30)), Hold(), Note()])
    any_project.start_worker()
    ledger.wait_for("held started")

    wait_until(lambda: states() == {"finished": 30, "running": 1, "queued": 1})
    any_project.drain()

    assert ledger.read() == ["held started", "ran"]


def test_no_job_waits_behind_one_that_holds_the_gil(any_project):
    numbers = list(range(30))
    perform_all_later([*(Noop() for _ in numbers), HoldsTheGIL("gil", 4), *map(Note, numbers)])
    any_project.start_worker()
    ledger.wait_for("gil started")

    any_project.start_worker()

    wait_for_states(finished=61)
    first, *notes, last = ledger.read()
    assert (first, sorted(notes), last) == ("gil started", numbers, "gil ended")


def test_jobs_that_read_and_then_write_do_not_lock_each_other_out(any_project):
    Order.objects.create(name="0")
    perform_all_later(Increments() for _ in range(200))

    any_project.drain("--processes=2", "--threads=4")

    assert (states(), Order.objects.get().name) == ({"finished": 200}, "200")


def test_workers_start_where_processes_are_spawned_and_jobs_may_start_their_own(postgresql_project):
    for method in ("spawn", "fork", "forkserver"):
        UsesAPool.perform_later()
        output = postgresql_project.python(
            "-c",
            f"import multiprocessing; multiprocessing.set_start_method({method!r})\n"
            "from django.core.management import execute_from_command_line as execute\n"
            "execute(['manage.py', 'runjobs', '--burst', '--processes=1'])",
        ).succeed()
        assert "INFO Finished" in output

    assert ledger.read() == [[1]] * 3


def test_a_start_script_that_ignores_sigchld_and_sets_django_up_changes_nothing(
    postgresql_project, tmp_path
):
    (script := tmp_path / "start.py").write_text(
        "import django.core.management, multiprocessing, signal, sys\n"
        "django.setup()\n"
        "sys.stdout.reconfigure(encoding='ascii', errors='strict')\n"
        "if __name__ == '__main__':\n"
        "    signal.signal(signal.SIGCHLD, signal.SIG_IGN)\n"
        "    multiprocessing.set_start_method('spawn')\n"
        "    django.core.management.call_command('runjobs', burst=True, processes=1)\n"
    )
    Noop.set(queue="café").perform_later()

    output = postgresql_project.python(str(script)).succeed()

    assert re.search(r"INFO Finished .*caf\\xe9", output)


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


def test_a_backlog_of_old_rows_is_pruned_in_batches_before_a_burst_ends(any_project):
    perform_all_later(Noop() for _ in range(2000))
    JobRecord.objects.update(state="finished", finished_at=timezone.now() - timedelta(days=2))
    logging = {
        "version": 1,
        "handlers": {"console": {"class": "logging.StreamHandler"}},
        "loggers": {"django.db.backends": {"handlers": ["console"], "level": "DEBUG"}},
    }

    output = any_project.drain(settings={"DEBUG": True, "LOGGING": logging})

    deletes = re.findall(r"DELETE FROM .activejob_jobrecord. .*? IN \((.*?)\)", output)
    assert states() == {} and max(each.count(",") + 1 for each in deletes) <= 500
