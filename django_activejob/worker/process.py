"""One worker process: a clerk, and a runner for each thread."""
import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from typing import Any, Callable, Sequence

from django import db

from django_activejob.adapters.connections import ThreadConnections
from django_activejob.adapters.database.queue import DatabaseQueue
from django_activejob.adapters.delivery import Runner
from django_activejob.core.events import logger
from django_activejob.core.queues import QueuePattern
from django_activejob.worker.clerk import Clerk
from django_activejob.worker.desk import TROUBLE_BYTES, Seat
from django_activejob.worker.launch import Post
from django_activejob.worker.lookout import Lookout
from django_activejob.worker.routines import Chore, Routine

PULSE_EVERY = 0.25


class WorkerProcess:
    def __init__(self, post: Post) -> None:
        self._post, self._desk = post, post.desk
        patterns = [QueuePattern(text) for text in post.plan.queues]
        self._queue = DatabaseQueue(patterns, post.worker_id)
        self._clerk = Clerk(self._queue, len(post.seats), shift=self)
        self._lookout = Lookout()
        self._orphan_leaves_at = float("inf")
        self._connections: list[Any] = []

    def work(self) -> None:
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._set_up_what_a_job_forked)
        self._pulse()
        self._lookout.start()
        Routine("pulse", Chore(self._pulse, PULSE_EVERY)).start()
        first, *others = (partial(self._run_jobs, seat) for seat in self._post.seats)
        duties = [self._keep_the_books, *others]
        threads = [threading.Thread(target=self._carry_out, args=[duty]) for duty in duties]
        for thread in threads:
            thread.start()
        # A runner gets the main thread, since only there can a timeout end a blocking call.
        self._carry_out(first)
        for thread in threads:
            thread.join()
        self._desk.is_done = True
        logging.shutdown()  # A forked process skips what is registered to run at exit.

    # What the clerk asks and tells.

    def is_stopping(self) -> bool:
        return self._desk.is_stopping or os.getppid() != self._post.supervisor_pid

    def may_start_jobs(self) -> bool:
        return time.monotonic() < self._desk.lease_until and not self.is_stopping()

    def may_leave(self) -> bool:
        return self._desk.may_leave

    def fetch(self, limit: int) -> Sequence[Any]:
        runs_alone = len(self._post.seats) == 1
        if runs_alone and self._desk.suspects_wait and (claims := self._queue.fetch_suspect()):
            return claims
        return [] if self._post.is_extra else self._queue.fetch(limit)

    def report_held(self, count: int) -> None:
        self._desk.held = count

    def report_turn(self, has_failed: bool, trouble: str) -> None:
        self._desk.trouble = trouble.encode()[:TROUBLE_BYTES]
        if not has_failed and time.monotonic() < self._desk.lease_until:
            self._desk.turned_at = time.monotonic()

    # What the threads do.

    def _carry_out(self, duty: Callable[[], None]) -> None:
        self._connections += db.connections.all()
        try:
            duty()
        except BaseException as error:
            _give_up(error)
        with suppress(db.Error):
            db.connections.close_all()

    def _keep_the_books(self) -> None:
        self._lookout.watch_queue_line()
        self._clerk.work()

    def _run_jobs(self, seat: Seat) -> None:
        runner = Runner(ThreadConnections(), note_deadline=partial(setattr, seat, "deadline"))
        self._lookout.watch_job_lines(runner.connections.lines)
        most_memory = self._post.plan.max_memory
        while (claim := self._clerk.next_claim()) is not None:
            began = time.perf_counter()
            seat.deadline, seat.ticket = float("inf"), claim.ticket
            result = self._queue.run(claim, runner)
            seat.ticket = 0
            if most_memory and (megabytes := _peak_megabytes()) > most_memory:
                self._desk.outgrew, self._desk.is_stopping = megabytes, True
            self._clerk.hand_in(claim, result, time.perf_counter() - began)

    def _pulse(self) -> None:
        self._desk.pulse_at = now = time.monotonic()
        if self._lookout.error:
            _give_up(self._lookout.error)
        if os.getppid() != self._post.supervisor_pid:
            # With no heartbeat, its jobs will soon be given to others. By then they must be over.
            last_moment = min(now + self._post.plan.shutdown_timeout, self._desk.lease_until)
            self._orphan_leaves_at = min(self._orphan_leaves_at, last_moment)
            if now >= self._orphan_leaves_at:
                os._exit(1)

    def _set_up_what_a_job_forked(self) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Or the job could not terminate it.
        # It gets connections of its own. The inherited ones stay in self._connections, since
        # closing or collecting them would end the parent's.
        for alias in db.connections:
            with suppress(AttributeError):
                del db.connections[alias]


def _give_up(error: BaseException) -> None:
    """A process that lacks a thread would look alive while its jobs stood still."""
    try:
        logger.error("A worker process has to stop.", exc_info=error)
    finally:
        os._exit(1)


def _peak_megabytes() -> int:
    import resource  # Windows has none, and runjobs refuses --max-memory there.

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak >> (20 if sys.platform == "darwin" else 10)
