"""A process in which a worker of a broker's own runs, and a thread reports to the supervisor."""
import logging
import math
import os
import signal
import time

from django_activejob.adapters.fetching.all_sources import Backend
from django_activejob.adapters.running.consumer_monitor import ConsumerMonitor
from django_activejob.processes import kill_descendants, kill_with_descendants
from django_activejob.worker.chores import Chore, ChoreThread
from django_activejob.worker.logs import print_job_log, print_log_of
from django_activejob.worker.process.launch import Assignment
from django_activejob.worker.supervisor.consumer_child import GIVING_BACK_MAY_TAKE

WATCH_EVERY = 0.05
# In a burst. A job that is between the broker and the worker, or in a row, cannot be seen.
LEAVES_AFTER_IDLING_FOR = 0.5


class ConsumerProcess:
    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._options, self._shared = assignment.options, assignment.shared
        self._consumer = Backend(assignment.options.queues).consumer
        self._consumer.served = assignment.consumed_queues
        self._needed_at = time.monotonic()
        self._cut_short_at = math.inf

    def work(self) -> None:
        ChoreThread("watch", Chore(self._watch, WATCH_EVERY)).start()
        ConsumerMonitor.worker = self._assignment.worker_id
        concurrency = self._options.processes * self._options.threads
        self._consumer.work(concurrency, self._options.max_memory, self._print_logs)
        self._shared.is_done = self._consumer.has_heard_stop
        logging.shutdown()

    def _print_logs(self, *libraries: str) -> None:
        print_job_log(self._options.verbosity)
        for library in libraries:
            print_log_of(library)

    def _watch(self) -> None:
        shared, now = self._shared, time.monotonic()
        is_orphan = os.getppid() != self._assignment.supervisor_pid
        if self._assignment.more_queues.poll():
            self._consumer.served |= self._assignment.more_queues.recv()
        if self._consumer.is_consuming and not self._consumer.has_heard_stop:
            shared.held = self._consumer.backlog() if self._options.burst else 0
            shared.polled_at = now
        if shared.held or not (shared.may_leave and self._consumer.is_consuming):
            self._needed_at = now
        if shared.is_stopping or is_orphan or now > self._needed_at + LEAVES_AFTER_IDLING_FOR:
            if not self._consumer.has_heard_stop:
                os.kill(os.getpid(), signal.SIGTERM)
        if is_orphan:
            self._end_in_time(now)

    def _end_in_time(self, now: float) -> None:
        self._cut_short_at = min(self._cut_short_at, now + self._options.shutdown_timeout)
        if now > self._cut_short_at + GIVING_BACK_MAY_TAKE:
            kill_with_descendants(os.getpid())
        elif now > self._cut_short_at:
            kill_descendants(os.getpid())
