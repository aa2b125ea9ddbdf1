"""One worker process: a clerk, and a runner for each thread."""
import itertools
import logging
import math
import os
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from typing import Any, Callable, Sequence

from django import db

from django_activejob.adapters.backend import Backend
from django_activejob.adapters.connections import ThreadConnections
from django_activejob.adapters.delivery import Runner
from django_activejob.adapters.tally import Tally
from django_activejob.core.brakes import Brake
from django_activejob.core.events import logger
from django_activejob.processes import kill_with_descendants
from django_activejob.worker.clerk import Clerk
from django_activejob.worker.desk import RECENT_JOBS, TROUBLE_BYTES, Seat
from django_activejob.worker.forks import Forks
from django_activejob.worker.launch import Post
from django_activejob.worker.lookout import Lookout
from django_activejob.worker.routines import Chore, Routine
from django_activejob.worker.shared_thread import SharedThread

PULSE_EVERY = 0.25


class WorkerProcess:
    def __init__(self, post: Post) -> None:
        self._post, self._desk = post, post.desk
        self._queue = Backend(post.plan.queues).queue_of(post.worker_id)
        self._clerk = Clerk(self._queue, len(post.seats), shift=self)
        self._lookout = Lookout()
        self._orphan_leaves_at = math.inf
        self._forks = Forks()
        self._shared_thread = SharedThread(self._watched_connections)
        self._tally = Tally()
        self._brakes: list[tuple[Seat, Brake]] = []
        self._recent, self._places_in_recent = post.desk.recent, itertools.cycle(range(RECENT_JOBS))

    def work(self) -> None:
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
        return self._desk.is_stopping or self._is_orphan()

    def may_start(self, claimed_at: float) -> bool:
        is_leased = time.monotonic() < self._desk.lease_until
        return is_leased and claimed_at > self._desk.void_before and not self.is_stopping()

    def may_leave(self) -> bool:
        return self._desk.may_leave

    def fetch(self, limit: int) -> Sequence[Any]:
        if self._desk.is_quiet:
            return []
        self._queue.heed_pauses(self._desk.pauses_mark)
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
            self._tally.flush_if_due()

    # What the threads do.

    def _carry_out(self, duty: Callable[[], None]) -> None:
        try:
            duty()
        except BaseException as error:
            _give_up(error)
        with suppress(db.Error):
            db.connections.close_all()

    def _keep_the_books(self) -> None:
        self._forks.watch([self._lookout.watch_queue_line()])
        self._clerk.work()
        self._tally.flush()

    def _run_jobs(self, seat: Seat) -> None:
        runner = Runner.for_this_thread(
            self._watched_connections(),
            self._tally,
            self.is_stopping,
            note_deadline=partial(setattr, seat, "deadline"),
            note_stop=lambda: setattr(seat, "stopped", seat.began),
        )
        self._brakes.append((seat, runner.brake))
        most_memory = self._post.plan.max_memory
        while (offer := self._clerk.next_claim()) is not None:
            claim, claimed_at = offer
            source, item = claim
            self._forks.make_way()
            seat.began = began = time.monotonic()
            seat.deadline, seat.ticket = math.inf, item.ticket
            if not self.may_start(claimed_at):
                seat.ticket = 0
                self._clerk.hand_back(claim)
                continue
            self._shared_thread.before_job()
            result = source.run(item, runner)
            self._recent[next(self._places_in_recent)], seat.ticket = seat.ticket, 0
            if most_memory:
                self._stop_if_larger_than(most_memory)
            self._clerk.hand_in(claim, result, time.monotonic() - began)

    def _watched_connections(self) -> ThreadConnections:
        connections = ThreadConnections()
        self._lookout.watch_job_lines(connections.lines)
        self._forks.watch(connections.lines)
        return connections

    def _stop_if_larger_than(self, most: int) -> None:
        if (megabytes := _peak_megabytes()) > most:
            self._desk.outgrew, self._desk.is_stopping = megabytes, True

    def _is_orphan(self) -> bool:
        return os.getppid() != self._post.supervisor_pid

    def _pulse(self) -> None:
        self._desk.pulse_at = now = time.monotonic()
        if self._lookout.error:
            _give_up(self._lookout.error)
        for seat, brake in self._brakes:
            if (job := brake.job) and seat.cancelled == seat.began:
                brake.pull(job)
        if self._is_orphan():
            # With no heartbeat, its jobs will soon be given to others. By then they must be over.
            last_moment = min(now + self._post.plan.shutdown_timeout, self._desk.lease_until)
            self._orphan_leaves_at = min(self._orphan_leaves_at, last_moment)
            if now >= self._orphan_leaves_at:
                kill_with_descendants(os.getpid())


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
