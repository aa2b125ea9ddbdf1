"""Processes that do not grow, and ``--max-memory`` for those whose jobs make them."""
import os
import resource
from collections import Counter

import pytest

from django_activejob import ApplicationJob, perform_all_later
from tests.sample.jobs import Fails, Hold, Noop, Rename
from tests.sample.models import Order
from tests.support import ledger
from tests.support.project import states, wait_for_states

_hoard = []


class TellsItsPeak(ApplicationJob):
    def perform(self):
        ledger.write([os.getpid(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024])


class Leaks(ApplicationJob):
    def perform(self, number):
        _hoard.append(b"x" * 20_000_000)
        ledger.write([number, os.getpid()])


class HasATimeout(Noop):
    timeout = 60


def test_a_hundred_thousand_jobs_add_under_twenty_megabytes_with_debug_on(postgresql_project):
    order = Order.objects.create()
    kinds = [lambda: Rename(order), lambda: Fails(1), *[HasATimeout] * 8, *[Noop] * 90]
    perform_all_later([TellsItsPeak(), *(kind() for kind in kinds * 1000), TellsItsPeak()])

    worker = postgresql_project.start_worker("--burst", settings={"DEBUG": True})

    assert worker.wait(timeout=300) == 0
    (first_pid, before), (last_pid, after) = ledger.read()
    assert first_pid == last_pid and after - before < 20
    assert states() == {"finished": 99_002, "failed": 1000}


@pytest.mark.parametrize("threads", [1, 3])
def test_max_memory_replaces_a_process_between_jobs_and_repeats_none(any_project, threads):
    perform_all_later(map(Leaks, range(30)))

    output = any_project.drain("--max-memory=150", f"--threads={threads}")

    numbers, pids = zip(*ledger.read())
    assert (sorted(numbers), states()) == (list(range(30)), {"finished": 30})
    assert 2 <= max(Counter(pids).values()) <= 7 + threads
    assert "it has grown to" in output and "Put back" not in output


def test_max_memory_never_cuts_a_long_job_short(postgresql_project):
    perform_all_later([Hold(), *map(Leaks, range(20))])

    postgresql_project.start_worker("--max-memory=150", "--threads=2", "--shutdown-timeout=0")
    wait_for_states(running=1, finished=20)
    ledger.write("go")

    wait_for_states(finished=21)
    assert ledger.read().count("held started") == 1
