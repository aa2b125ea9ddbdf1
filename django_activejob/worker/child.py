"""The supervisor's hold on one worker process."""
import math
import multiprocessing
import os
import secrets
import time
from typing import Any

from django_activejob.adapters.backend import Backend
from django_activejob.adapters.departure import Departure
from django_activejob.core import clock
from django_activejob.core.events import logger
from django_activejob.processes import kill_with_descendants, megabytes_of
from django_activejob.worker import console, launch
from django_activejob.worker.desk import Desk, Seat
from django_activejob.worker.plan import Plan

# How long a job may go on after its JobTimeout or JobCancelled, before its process is retired.
TIMEOUT_GRACE = 5
FROZEN_AFTER = 1


class Child:
    consumed_queues: frozenset[str] = frozenset()

    def __init__(self, plan: Plan, is_extra: bool = False, **for_a_consumer: Any) -> None:
        context = _context()
        self.worker_id = secrets.randbits(62) + 1
        self.is_extra = is_extra
        self.threads = 1 if is_extra else plan.threads
        self.desk = context.RawValue(Desk)
        self.started_at = clock.now()
        self.is_enlisted = False  # It has had a row.
        self.is_lost = False  # Others have taken it for dead, and deleted that row.
        self.is_retired = False  # It takes no more jobs, and its place is free.
        self._plan = plan
        self._seats = context.RawArray(Seat, self.threads)
        self._timed_out: set[int] = set()
        self._kill_at = math.inf
        self._was_killed = False
        shared = (self.desk, self._seats)
        post = launch.Post(plan, self.worker_id, os.getpid(), is_extra, *shared, **for_a_consumer)
        self.process = context.Process(target=launch.main, args=[post])
        self.process.start()

    @property
    def is_busy(self) -> bool:
        """One that has yet to look for a job counts."""
        return bool(self.desk.held or not self.desk.turned_at)

    def megabytes(self) -> int | None:
        return megabytes_of(self.process.pid, with_descendants=bool(self.consumed_queues))

    def stop(self, grace: float) -> None:
        """Let it start no more jobs, and kill it if it is still there after ``grace``."""
        self.desk.is_stopping = self.is_retired = True
        self._kill_at = min(self._kill_at, time.monotonic() + grace)

    def review(self) -> None:
        """Retire it or kill it, if it has come to that."""
        now, grace = time.monotonic(), self._plan.shutdown_timeout
        seats = [(seat.ticket, _deadline_of(seat)) for seat in self._seats]
        overdue = {ticket for ticket, due in seats if ticket and now > due + TIMEOUT_GRACE}
        self._timed_out |= overdue
        if overdue:
            self._retire("a job is still running after its timeout or its cancellation", grace)
        elif self.is_lost:
            self._retire("it was taken for dead, so its results are void", grace)
        elif self.desk.outgrew:
            self._retire(f"it has grown to {self.desk.outgrew} MB", math.inf)
        if self.desk.is_done:  # Only threads that its jobs left behind can be keeping it.
            self._kill_at = min(self._kill_at, now + grace)
        if now >= self._kill_at or overdue and self._has_nothing_to_lose_but(overdue):
            self.kill()

    def kill(self) -> None:
        """With the programs that its jobs started, or those would run beside the next run."""
        if self.process.is_alive() and not self._was_killed:
            self._was_killed = True
            kill_with_descendants(self.process.pid)

    def take_back_claims(self, backend: Backend) -> None:
        """Release the jobs that it has not started, if a job holds the GIL so that it cannot."""
        desk = self.desk
        has_just_frozen = self._is_frozen and desk.void_before < desk.pulse_at
        if has_just_frozen and desk.held > len(self.running()):
            desk.void_before = math.inf  # A runner takes its seat first, and then looks at this.
        if desk.void_before == math.inf:
            backend.queue_of(self.worker_id).release(keep={*self.running(), *desk.recent})
            desk.void_before = time.monotonic()

    def running(self) -> frozenset[int]:
        return frozenset(seat.ticket for seat in self._seats) - {0}

    def starts(self) -> dict[int, float]:
        """When each of the running jobs began, by its ticket."""
        seats = [(seat.began, seat.ticket, seat.began) for seat in self._seats]
        return {ticket: began for began, ticket, still in seats if ticket and began == still}

    def cancel(self, ticket: int, began: float) -> None:
        for seat in self._seats:
            if (seat.ticket, seat.began) == (ticket, began) and seat.cancelled != began:
                seat.cancelled_at, seat.cancelled = time.monotonic(), began

    def departure(self) -> Departure:
        has_crashed = not (self._was_killed or self.desk.is_done)
        cancelled = {seat.ticket for seat in self._seats if seat.cancelled == seat.began} - {0}
        stopped = frozenset(self._timed_out | (set() if has_crashed else cancelled))
        return Departure(self.worker_id, has_crashed, self.running(), stopped)

    @property
    def _is_frozen(self) -> bool:
        return time.monotonic() - self.desk.pulse_at > FROZEN_AFTER

    def _retire(self, reason: str, grace: float) -> None:
        if not self.is_retired:
            logger.warning("Replacing worker process %d: %s.", self.process.pid, reason)
        self.stop(grace)

    def _has_nothing_to_lose_but(self, overdue: set[int]) -> bool:
        """A process whose job holds the GIL cannot store the results that it has left."""
        return self.running() <= overdue and (self.desk.held <= len(overdue) or self._is_frozen)


def _deadline_of(seat: Seat) -> float:
    is_to_stop = seat.cancelled == seat.began and seat.stopped != seat.began
    return min(seat.deadline, seat.cancelled_at if is_to_stop else math.inf)


def _context() -> Any:
    # The thread that empties a logging queue would not survive a fork.
    may_fork = multiprocessing.get_start_method() == "fork" and not console.is_queued()
    return multiprocessing.get_context("fork" if may_fork else "spawn")
