"""Nothing that a job raises, returns or leaves behind gets in the way of the next."""
import asyncio
import sys

import pytest
from django.db import transaction

from django_activejob import (
    ApplicationJob,
    ArgumentSerializer,
    after_discard,
    perform_all_later,
    retry_on,
)
from tests.sample.jobs import Note
from tests.sample.models import Order
from tests.support import ledger
from tests.support.project import jobs_command, record_of, states, wait_for_states


class Demanding(Exception):
    def __init__(self, code, *, reason):
        self.code = code


class Unprintable(Exception):
    def __str__(self):
        sys.exit()


class Falsy(Exception):
    def __len__(self):
        return 0


class Evasive(Exception):
    def __getattr__(self, name):
        raise KeyError(name)


class Unhashable(Exception):
    __hash__ = None

    def __eq__(self, other):
        raise TypeError


def circular():
    first, second = ValueError("first"), KeyError("second")
    first.__cause__, second.__cause__ = second, first
    return first


def deeply_caused():
    error = KeyError()
    for _ in range(5000):
        cause, error = error, ValueError("deep")
        error.__cause__ = cause
    return error


# How to make each, and the class and the start of the message that are recorded.
ERRORS = {
    "demanding": (lambda: Demanding(7, reason=""), "Demanding", "7"),
    "unprintable": (Unprintable, "Unprintable", "(its __str__ raised"),
    "falsy": (lambda: Falsy("empty"), "Falsy", "empty"),
    "evasive": (lambda: Evasive("hidden"), "Evasive", "hidden"),
    "unhashable": (lambda: Unhashable("odd"), "Unhashable", "odd"),
    "exit": (lambda: SystemExit(3), "SystemExit", "3"),
    "interrupt": (KeyboardInterrupt, "KeyboardInterrupt", ""),
    "generator": (GeneratorExit, "GeneratorExit", ""),
    "stop": (StopIteration, "StopIteration", ""),
    "nul": (lambda: ValueError("a\0b"), "ValueError", "a\\x00b"),
    "surrogate": (lambda: ValueError("a\ud800b"), "ValueError", "a\\ud800b"),
    "huge": (lambda: ValueError("x" * 10_000_000), "ValueError", "xxx"),
    "syntax": (lambda: SyntaxError("bad", ("f", "one", "two", 3)), "SyntaxError", "bad"),
    "circular": (circular, "ValueError", "first"),
    "deep": (deeply_caused, "ValueError", "deep"),
}
WAITS = {"infinity": float("inf"), "nan": float("nan"), "huge": 10**30}


class Raises(ApplicationJob):
    def perform(self, name):
        raise ERRORS[name][0]()


@retry_on(LookupError, wait=lambda executions, error: WAITS[error.args[0]])
class WaitsImpossibly(ApplicationJob):
    def perform(self, name):
        raise IndexError(name)


class Touchy:
    pass


class TouchySerializer(ArgumentSerializer):
    type = Touchy

    def serialize(self, value):
        sys.exit()

    def deserialize(self, data):
        return Touchy()


def loop():
    items = []
    items.append(items)
    return items


RESULTS = {"object": object, "touchy": Touchy, "loop": loop, "huge": lambda: "x" * 10_000_000}


class Returns(ApplicationJob):
    track_status = True

    def perform(self, name):
        return RESULTS[name]()


class MournsInATransaction(ApplicationJob):
    def perform(self):
        raise ValueError

    @after_discard
    def mourn(self, error):
        transaction.atomic().__enter__()
        Order.objects.create(name="never committed")


class TurnsAutocommitOff(ApplicationJob):
    def perform(self):
        transaction.set_autocommit(False)
        Order.objects.create(name="never committed")


class Creates(ApplicationJob):
    def perform(self):
        Order.objects.create(name="created")


class RunsALoop(ApplicationJob):
    timeout = 60

    def perform(self):
        ledger.write(asyncio.run(asyncio.sleep(0, "awaited")))


def test_any_error_is_recorded_and_the_next_job_runs(any_project):
    jobs = {name: Raises(name) for name in ERRORS}
    perform_all_later(*jobs.values(), Note())

    output = any_project.drain()

    assert (states(), ledger.read()) == ({"failed": len(jobs), "finished": 1}, ["ran"])
    for name, (_, error_class, message) in ERRORS.items():
        record = record_of(jobs[name])
        assert record.error_class.endswith(error_class) and record.error_message.startswith(message)
        assert error_class in record.attempts.get().traceback
        assert len(jobs_command("show", record.job_id)) < 100_000
    assert output.count("ERROR Failed") == len(jobs) and "Logging error" not in output
    assert "Worker process" not in output and len(output) < 500_000


def test_a_wait_that_cannot_be_stored_fails_the_job_with_its_first_error(any_project):
    jobs = list(map(WaitsImpossibly, WAITS))
    perform_all_later(*jobs, Note())

    any_project.drain()

    assert states() == {"failed": len(jobs), "finished": 1}
    for record in map(record_of, jobs):
        assert record.error_class == "IndexError" and "finite number" in record.error_message


def test_a_result_that_cannot_be_stored_leaves_the_job_finished(any_project):
    jobs = list(map(Returns, RESULTS))
    perform_all_later(jobs)

    output = any_project.drain()

    assert {(each.state, each.result) for each in map(record_of, jobs)} == {("finished", None)}
    assert output.count("Kept no result") == len(jobs) and "Worker process" not in output


@pytest.mark.parametrize("careless", [MournsInATransaction, TurnsAutocommitOff])
def test_a_transaction_is_ended_with_its_job_however_it_was_left_open(any_project, careless):
    careless.perform_later()
    any_project.start_worker()
    wait_for_states(failed=1)

    Creates.perform_later()

    wait_for_states(failed=1, finished=1)
    assert [order.name for order in Order.objects.all()] == ["created"]


def test_a_job_may_run_an_event_loop_on_any_thread(project):
    perform_all_later(RunsALoop() for _ in range(20))

    project.drain("--threads=3")

    assert ledger.read() == ["awaited"] * 20
