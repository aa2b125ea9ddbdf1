"""Do for another consumer's process what a supervisor does for its own.

It counts and reports the runs, and heeds pauses and cancellations. While no job has run lately, it
does nothing.
"""
import atexit
import os
import threading
import time
from contextlib import closing, contextmanager
from functools import cache
from typing import Iterator, Sequence

from django import db

from django_activejob.adapters.async_.adapter import database_names
from django_activejob.adapters.connections.call_tracking import Line
from django_activejob.adapters.database.inserting import with_a_second_try
from django_activejob.adapters.monitoring import instructions
from django_activejob.adapters.monitoring.run_counts import Tally
from django_activejob.adapters.monitoring.running_jobs import REPORT_EVERY, Label, Run, RunReporter
from django_activejob.core import payloads
from django_activejob.core.alarms import alarm_clock
from django_activejob.core.cancelling import Canceller
from django_activejob.core.job import ApplicationJob
from django_activejob.core.queues import is_among
from django_activejob.core.transactions import is_in_transaction
from django_activejob.models.base import job_connection
from django_activejob.processes import process_name

PAUSES_TRUSTED_FOR = REPORT_EVERY + 0.3  # So that no job waits for a read while rounds are done.


class ConsumerMonitor:
    """It works only on these databases, so that what a test leaves cannot reach the real ones."""

    worker: int | None = None  # Set where a ``runjobs`` starts the consumer.

    def __init__(self, databases: tuple[str, ...]) -> None:
        self.tally = Tally()
        self._databases, self._pid = databases, os.getpid()
        self._running: dict[Canceller, tuple[ApplicationJob, float]] = {}
        self._reporter = RunReporter()
        self._paused, self._trusted_until = instructions.NONE_PAUSED, 0.0
        self._is_awake = self._is_shut_out = False
        self._working = threading.Lock()
        atexit.register(self.finish)

    def is_paused(self, queue: str) -> bool:
        """As last known, if the database is down. A job with no row can do without it."""
        connection = job_connection()
        if is_in_transaction(connection):
            with self._in_passing():
                self._read_instructions()
        elif time.monotonic() >= self._trusted_until or is_among(queue, self._paused):
            was_connected = connection.connection is not None
            with self._in_passing():
                with_a_second_try(self._read_instructions)
                if not (was_connected or is_among(queue, self._paused)):
                    connection.close()  # An open one is checked before each job.
            self._trusted_until = time.monotonic() + PAUSES_TRUSTED_FOR
        return is_among(queue, self._paused)

    @contextmanager
    def monitoring(self, job: ApplicationJob, canceller: Canceller) -> Iterator[None]:
        self._running[canceller] = job, time.time()
        self._wake()
        try:
            yield
        finally:
            del self._running[canceller]
            self._wake()

    def finish(self) -> None:
        """For a process that is about to end."""
        if self._has_work and may_work_aside():
            with self._working, self._in_passing():
                self.tally.flush()
                self._reporter.report([])

    @property
    def _has_work(self) -> bool:
        if self._is_shut_out or (os.getpid(), database_names()) != (self._pid, self._databases):
            return False
        return bool(self._running or self._reporter.reported or self.tally.has_any)

    @contextmanager
    def _in_passing(self) -> Iterator[None]:
        try:
            yield
        except db.Error:
            pass
        except (AssertionError, RuntimeError):  # From Django or pytest, in a test with no database.
            self._is_shut_out = True

    def _read_instructions(self) -> instructions.Standing:
        trusted_until = time.monotonic() + PAUSES_TRUSTED_FOR
        standing = instructions.read()
        self._paused, self._trusted_until, self._is_shut_out = standing.paused, trusted_until, False
        return standing

    def _wake(self) -> None:
        if not self._is_awake and self._has_work and may_work_aside():
            self._is_awake = True
            alarm_clock().set(self._do_the_rounds, time.monotonic() + REPORT_EVERY)

    def _do_the_rounds(self) -> None:
        """On a thread of its own, which keeps no connection open in between."""
        try:
            with self._working, self._in_passing(), closing(job_connection()):
                if self._has_work:
                    self._report_and_cancel()
                    self.tally.flush_if_due()
        finally:
            self._is_awake = False
            self._wake()

    def _report_and_cancel(self) -> None:
        running = self._running.copy()
        runs = [
            Run(Label.of(payloads.of(job)), began, process_name(), self.worker)
            for job, began in running.values()
        ]
        self._reporter.report(runs)
        cancelled = self._read_instructions().cancelled
        for run, (canceller, (job, _)) in zip(runs, running.items()):
            if run.job.job_id in cancelled:
                canceller.cancel(job)
        if cancelled:
            instructions.settle_cancellations()


def consumer_monitor() -> ConsumerMonitor:
    return _attendant_of(os.getpid(), database_names())


@cache
def _attendant_of(pid: int, databases: tuple[str, ...]) -> ConsumerMonitor:
    return ConsumerMonitor(databases)


def may_work_aside(but_for: Sequence[Line] = ()) -> bool:
    """Not beside a test's transaction, nor in memory, where a second thread gets in the way.

    A transaction on one of the lines is a job's own.
    """
    connection = job_connection()
    is_in_memory = connection.vendor == "sqlite" and connection.is_in_memory_db()
    is_a_jobs = any(line.connection is connection for line in but_for)
    return not (is_in_memory or is_in_transaction(connection) and not is_a_jobs)
