"""Brokers that are down, and callers and workers that die or freeze."""
import os
import signal
import time

import pytest
from django.db import transaction

from django_activejob import operations, perform_all_later
from django_activejob.models import JobRecord
from tests.sample.jobs import Hold, Note
from tests.sample.models import Order
from tests.support import ledger
from tests.support.project import record_of, states, wait_for_states, worker_pids
from tests.support.waiting import let_pass, wait_until

DIES_AT_ITS_COMMIT = """
import os
from django.db import transaction
from django_activejob import perform_all_later
from tests.sample.jobs import Note

with transaction.atomic():
    transaction.on_commit(lambda: os.kill(os.getpid(), 9))
    Note.perform_later("one")
    with transaction.atomic():
        perform_all_later(map(Note, ["two", "three"]))
    with transaction.atomic():
        Note.perform_later("rolled back")
        transaction.set_rollback(True)
"""


class FailsLate(Hold):
    """Only in the process that was frozen."""

    def perform(self):
        super().perform()
        if os.getpid() in ledger.read():
            raise RuntimeError


def seconds_for(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


def test_the_jobs_of_a_caller_that_is_killed_right_after_its_commit_run(broker_project):
    assert broker_project.manage("shell", "-c", DIES_AT_ITS_COMMIT).wait() == -signal.SIGKILL
    assert not broker_project.redis.keys()

    broker_project.drain()

    assert sorted(ledger.read()) == ["one", "three", "two"]
    assert not JobRecord.objects.exists()


def test_a_job_waits_for_a_transaction_on_another_alias(redis_project):
    for name in ("rolled back", "committed"):
        with transaction.atomic("other"):
            Note.perform_later(name)
            assert states() == {}
            transaction.set_rollback(name == "rolled back", "other")

    redis_project.drain()

    assert ledger.read() == ["committed"]


@pytest.mark.parametrize("outage", ["stopped", "silent"])
def test_an_outage_barely_holds_up_a_caller_and_its_jobs_run_afterwards(broker_project, outage):
    def in_a_transaction():
        with transaction.atomic():
            Order.objects.create()
            Note.perform_later("committed")

    Note.perform_later("before")
    with getattr(broker_project.redis_server, outage)():
        assert seconds_for(lambda: Note.perform_later("first")) < 3
        # Each would take 1.5 s if it asked a silent broker again.
        later = [in_a_transaction, lambda: perform_all_later(map(Note, range(50)))]
        assert sum(map(seconds_for, later)) < 1.4
    broker_project.drain()

    assert set(ledger.read()) == {"before", "first", "committed", *range(50)}
    assert not JobRecord.objects.exclude(state="finished")


def test_workers_go_on_when_redis_restarts_three_times_in_five_seconds(broker_project):
    worker = broker_project.start_worker()
    Note.perform_later("before")
    ledger.wait_for("before")

    for restart in range(3):
        perform_all_later(Note([restart, n]) for n in range(30))
        with broker_project.redis_server.stopped():
            Note.perform_later([restart, 30])
            let_pass(0.5)
        let_pass(0.5)

    ledger.wait_for(*([restart, n] for restart in range(3) for n in range(31)))
    assert "Worker process" not in worker.output  # None has died.
    assert broker_project.redis_server.password not in worker.output


def test_a_job_that_ends_during_an_outage_is_not_run_again(redis_project):
    Hold.perform_later()
    worker = redis_project.start_worker()
    ledger.wait_for("held started")

    with redis_project.redis_server.stopped():
        worker.wait_for_output("Waiting for Redis at 127.0.0.1")
        ledger.write("go")
        ledger.wait_for("held ended")
        status = redis_project.manage("jobs", "status")
        assert status.wait() == 1 and "not counted. Redis at 127.0.0.1" in status.output
    worker.wait_for_output("can be used again")
    worker.signal(signal.SIGTERM)
    worker.succeed()

    redis_project.drain()
    assert ledger.read().count("held started") == 1


def test_a_redis_that_is_full_takes_no_job_but_is_drained(redis_project):
    perform_all_later(map(Note, range(500)))
    redis_project.redis.config_set("maxmemory", 1)
    refused = Note.perform_later("refused")

    redis_project.start_worker()
    ledger.wait_for(499)
    wait_until(lambda: "maxmemory" in record_of(refused).error_message)
    redis_project.redis.config_set("maxmemory", 0)

    wait_for_states(finished=501)


def test_a_worker_starts_and_stops_while_its_broker_is_silent(broker_project):
    with broker_project.redis_server.silent():
        worker = broker_project.start_worker("--shutdown-timeout=1")
        wait_until(operations.live_workers)
        worker.signal(signal.SIGTERM)

        assert "Traceback" not in worker.succeed()


def test_a_frozen_workers_late_failure_changes_nothing(open_project, redis_server):
    project = open_project("postgresql").use("sidekiq", redis_server)
    project.lose_workers_after(2)
    job = FailsLate.perform_later()
    frozen = project.start_worker()
    ledger.wait_for("held started")
    ledger.write(worker_pids()[0])

    frozen.signal_group(signal.SIGSTOP)
    project.start_worker()
    wait_until(lambda: ledger.read().count("held started") == 2)
    ledger.write("go")
    wait_for_states(finished=1)
    frozen.signal_group(signal.SIGCONT)
    frozen.signal(signal.SIGTERM)
    frozen.succeed()

    assert (record_of(job).state, record_of(job).attempts.count()) == ("finished", 0)
