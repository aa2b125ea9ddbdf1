"""A process in which a worker of a broker's own runs, and a thread reports to the supervisor."""
import logging
import math
import os
import signal
import time

from django_activejob.adapters.attendant import Attendant
from django_activejob.adapters.backend import Backend
from django_activejob.processes import kill_descendants, kill_with_descendants
from django_activejob.worker.console import print_job_log, print_log_of
from django_activejob.worker.consumers import GIVING_BACK_MAY_TAKE
from django_activejob.worker.launch import Post
from django_activejob.worker.routines import Chore, Routine

WATCH_EVERY = 0.05
# In a burst. A job that is between the broker and the worker, or in a row, cannot be seen.
LEAVES_AFTER_IDLING_FOR = 0.5


class ConsumerProcess:
    def __init__(self, post: Post) -> None:
        self._post, self._plan, self._desk = post, post.plan, post.desk
        self._consumer = Backend(post.plan.queues).consumer
        self._consumer.served = post.consumed_queues
        self._needed_at = time.monotonic()
        self._cut_short_at = math.inf

    def work(self) -> None:
        Routine("watch", Chore(self._watch, WATCH_EVERY)).start()
        Attendant.worker = self._post.worker_id
        concurrency = self._plan.processes * self._plan.threads
        self._consumer.work(concurrency, self._plan.max_memory, self._print_logs)
        self._desk.is_done = self._consumer.has_heard_stop
        logging.shutdown()

    def _print_logs(self, *libraries: str) -> None:
        print_job_log(self._plan.verbosity)
        for library in libraries:
            print_log_of(library)

    def _watch(self) -> None:
        desk, now = self._desk, time.monotonic()
        is_orphan = os.getppid() != self._post.supervisor_pid
        if self._post.more_queues.poll():
            self._consumer.served |= self._post.more_queues.recv()
        if self._consumer.is_consuming and not self._consumer.has_heard_stop:
            desk.held = self._consumer.backlog() if self._plan.burst else 0
            desk.turned_at = now
        if desk.held or not (desk.may_leave and self._consumer.is_consuming):
            self._needed_at = now
        if desk.is_stopping or is_orphan or now > self._needed_at + LEAVES_AFTER_IDLING_FOR:
            if not self._consumer.has_heard_stop:
                os.kill(os.getpid(), signal.SIGTERM)
        if is_orphan:
            self._end_in_time(now)

    def _end_in_time(self, now: float) -> None:
        self._cut_short_at = min(self._cut_short_at, now + self._plan.shutdown_timeout)
        if now > self._cut_short_at + GIVING_BACK_MAY_TAKE:
            kill_with_descendants(os.getpid())
        elif now > self._cut_short_at:
            kill_descendants(os.getpid())
