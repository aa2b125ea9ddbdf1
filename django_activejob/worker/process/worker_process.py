"""One worker process: a poller, and a runner for each thread."""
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

from django_activejob.adapters.connections.between_jobs import ThreadConnections
from django_activejob.adapters.fetching.all_sources import Backend
from django_activejob.adapters.monitoring.run_counts import Tally
from django_activejob.adapters.running.delivery import Runner
from django_activejob.core.cancelling import Canceller
from django_activejob.core.events import logger
from django_activejob.processes import kill_with_descendants
from django_activejob.worker.chores import Chore, ChoreThread
from django_activejob.worker.process.asgiref_thread import AsgirefThread
from django_activejob.worker.process.forks import Forks
from django_activejob.worker.process.launch import Assignment
from django_activejob.worker.process.poller import Poller
from django_activejob.worker.shared_memory import RECENT_JOBS, TROUBLE_BYTES, RunnerSlot
from django_activejob.worker.watchdog import Watchdog

PULSE_EVERY = 0.25


class WorkerProcess:
    def __init__(self, assignment: Assignment) -> None:
        self._assignment, self._shared = assignment, assignment.shared
        self._queue = Backend(assignment.options.queues).queue_of(assignment.worker_id)
        self._poller = Poller(self._queue, len(assignment.slots), process=self)
        self._watchdog = Watchdog()
        self._orphan_leaves_at = math.inf
        self._forks = Forks()
        self._asgiref_thread = AsgirefThread(self._watched_connections)
        self._tally = Tally()
        self._cancellers: list[tuple[RunnerSlot, Canceller]] = []
        self._recent = assignment.shared.recent
        self._places_in_recent = itertools.cycle(range(RECENT_JOBS))

    def work(self) -> None:
        self._pulse()
        self._watchdog.start()
        ChoreThread("pulse", Chore(self._pulse, PULSE_EVERY)).start()
        first, *others = (partial(self._run_jobs, slot) for slot in self._assignment.slots)
        loops = [self._poll, *others]
        threads = [threading.Thread(target=self._run_thread, args=[loop]) for loop in loops]
        for thread in threads:
            thread.start()
        # A runner gets the main thread, since only there can a timeout end a blocking call.
        self._run_thread(first)
        for thread in threads:
            thread.join()
        self._shared.is_done = True
        logging.shutdown()  # A forked process skips what is registered to run at exit.

    # What the poller asks and tells.

    def is_stopping(self) -> bool:
        return self._shared.is_stopping or self._is_orphan()

    def may_start(self, claimed_at: float) -> bool:
        is_leased = time.monotonic() < self._shared.lease_until
        return is_leased and claimed_at > self._shared.void_before and not self.is_stopping()

    def may_leave(self) -> bool:
        return self._shared.may_leave

    def fetch(self, limit: int) -> Sequence[Any]:
        if self._shared.is_quiet:
            return []
        self._queue.heed_pauses(self._shared.pauses_mark)
        runs_alone = len(self._assignment.slots) == 1
        if runs_alone and self._shared.suspects_wait and (claims := self._queue.fetch_suspect()):
            return claims
        return [] if self._assignment.is_extra else self._queue.fetch(limit)

    def report_held(self, count: int) -> None:
        self._shared.held = count

    def report_poll(self, has_failed: bool, trouble: str) -> None:
        self._shared.trouble = trouble.encode()[:TROUBLE_BYTES]
        if not has_failed and time.monotonic() < self._shared.lease_until:
            self._shared.polled_at = time.monotonic()
            self._tally.flush_if_due()

    # What the threads do.

    def _run_thread(self, loop: Callable[[], None]) -> None:
        try:
            loop()
        except BaseException as error:
            _give_up(error)
        with suppress(db.Error):
            db.connections.close_all()

    def _poll(self) -> None:
        self._forks.watch([self._watchdog.watch_queue_line()])
        self._poller.work()
        self._tally.flush()

    def _run_jobs(self, slot: RunnerSlot) -> None:
        runner = Runner.for_this_thread(
            self._watched_connections(),
            self._tally,
            self.is_stopping,
            note_deadline=partial(setattr, slot, "deadline"),
            note_stop=lambda: setattr(slot, "stopped", slot.began),
        )
        self._cancellers.append((slot, runner.canceller))
        most_memory = self._assignment.options.max_memory
        while (offer := self._poller.next_claim()) is not None:
            claim, claimed_at = offer
            source, item = claim
            self._forks.make_way()
            slot.began = began = time.monotonic()
            slot.deadline, slot.ticket = math.inf, item.ticket
            if not self.may_start(claimed_at):
                slot.ticket = 0
                self._poller.give_back(claim)
                continue
            self._asgiref_thread.before_job()
            result = source.run(item, runner)
            self._recent[next(self._places_in_recent)], slot.ticket = slot.ticket, 0
            if most_memory:
                self._stop_if_larger_than(most_memory)
            self._poller.note_result(claim, result, time.monotonic() - began)

    def _watched_connections(self) -> ThreadConnections:
        connections = ThreadConnections()
        self._watchdog.watch_job_lines(connections.lines)
        self._forks.watch(connections.lines)
        return connections

    def _stop_if_larger_than(self, most: int) -> None:
        if (megabytes := _peak_megabytes()) > most:
            self._shared.outgrew, self._shared.is_stopping = megabytes, True

    def _is_orphan(self) -> bool:
        return os.getppid() != self._assignment.supervisor_pid

    def _pulse(self) -> None:
        self._shared.pulse_at = now = time.monotonic()
        if self._watchdog.error:
            _give_up(self._watchdog.error)
        for slot, canceller in self._cancellers:
            if (job := canceller.job) and slot.cancelled == slot.began:
                canceller.cancel(job)
        if self._is_orphan():
            # With no heartbeat, its jobs will soon be given to others. By then they must be over.
            last_moment = min(
                now + self._assignment.options.shutdown_timeout, self._shared.lease_until
            )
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
