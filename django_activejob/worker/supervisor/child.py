"""The supervisor's hold on one worker process."""
import math
import multiprocessing
import os
import secrets
import time
from typing import Any

from django_activejob.adapters.fetching.all_sources import Backend
from django_activejob.adapters.fetching.worker_exit import WorkerExit
from django_activejob.core import clock
from django_activejob.core.events import logger
from django_activejob.processes import kill_with_descendants, megabytes_of
from django_activejob.worker import logs
from django_activejob.worker.options import Options
from django_activejob.worker.process import launch
from django_activejob.worker.shared_memory import RunnerSlot, SharedState

# How long a job may go on after its JobTimeout or JobCancelled, before its process is retired.
TIMEOUT_GRACE = 5
FROZEN_AFTER = 1


class Child:
    consumed_queues: frozenset[str] = frozenset()

    def __init__(self, options: Options, is_extra: bool = False, **for_a_consumer: Any) -> None:
        context = _context()
        self.worker_id = secrets.randbits(62) + 1
        self.is_extra = is_extra
        self.threads = 1 if is_extra else options.threads
        self.shared = context.RawValue(SharedState)
        self.started_at = clock.now()
        self.is_registered = False  # It has had a row.
        self.is_lost = False  # Others have taken it for dead, and deleted that row.
        self.is_retired = False  # It takes no more jobs, and its place is free.
        self._options = options
        self._slots = context.RawArray(RunnerSlot, self.threads)
        self._timed_out: set[int] = set()
        self._kill_at = math.inf
        self._was_killed = False
        assignment = launch.Assignment(
            options,
            self.worker_id,
            os.getpid(),
            is_extra,
            self.shared,
            self._slots,
            **for_a_consumer,
        )
        self.process = context.Process(target=launch.main, args=[assignment])
        self.process.start()

    @property
    def is_busy(self) -> bool:
        """One that has yet to look for a job counts."""
        return bool(self.shared.held or not self.shared.polled_at)

    def megabytes(self) -> int | None:
        return megabytes_of(self.process.pid, with_descendants=bool(self.consumed_queues))

    def stop(self, grace: float) -> None:
        """Let it start no more jobs, and kill it if it is still there after ``grace``."""
        self.shared.is_stopping = self.is_retired = True
        self._kill_at = min(self._kill_at, time.monotonic() + grace)

    def review(self) -> None:
        """Retire it or kill it, if it has come to that."""
        now, grace = time.monotonic(), self._options.shutdown_timeout
        slots = [(slot.ticket, _deadline_of(slot)) for slot in self._slots]
        overdue = {ticket for ticket, due in slots if ticket and now > due + TIMEOUT_GRACE}
        self._timed_out |= overdue
        if overdue:
            self._retire("a job is still running after its timeout or its cancellation", grace)
        elif self.is_lost:
            self._retire("it was taken for dead, so its results are void", grace)
        elif self.shared.outgrew:
            self._retire(f"it has grown to {self.shared.outgrew} MB", math.inf)
        if self.shared.is_done:  # Only threads that its jobs left behind can be keeping it.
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
        shared = self.shared
        has_just_frozen = self._is_frozen and shared.void_before < shared.pulse_at
        if has_just_frozen and shared.held > len(self.running()):
            shared.void_before = math.inf  # A runner takes its slot first, and then looks at this.
        if shared.void_before == math.inf:
            backend.queue_of(self.worker_id).release(keep={*self.running(), *shared.recent})
            shared.void_before = time.monotonic()

    def running(self) -> frozenset[int]:
        return frozenset(slot.ticket for slot in self._slots) - {0}

    def starts(self) -> dict[int, float]:
        """When each of the running jobs began, by its ticket."""
        slots = [(slot.began, slot.ticket, slot.began) for slot in self._slots]
        return {ticket: began for began, ticket, still in slots if ticket and began == still}

    def cancel(self, ticket: int, began: float) -> None:
        for slot in self._slots:
            if (slot.ticket, slot.began) == (ticket, began) and slot.cancelled != began:
                slot.cancelled_at, slot.cancelled = time.monotonic(), began

    def worker_exit(self) -> WorkerExit:
        has_crashed = not (self._was_killed or self.shared.is_done)
        cancelled = {slot.ticket for slot in self._slots if slot.cancelled == slot.began} - {0}
        stopped = frozenset(self._timed_out | (set() if has_crashed else cancelled))
        return WorkerExit(self.worker_id, has_crashed, self.running(), stopped)

    @property
    def _is_frozen(self) -> bool:
        return time.monotonic() - self.shared.pulse_at > FROZEN_AFTER

    def _retire(self, reason: str, grace: float) -> None:
        if not self.is_retired:
            logger.warning("Replacing worker process %d: %s.", self.process.pid, reason)
        self.stop(grace)

    def _has_nothing_to_lose_but(self, overdue: set[int]) -> bool:
        """A process whose job holds the GIL cannot store the results that it has left."""
        return self.running() <= overdue and (self.shared.held <= len(overdue) or self._is_frozen)


def _deadline_of(slot: RunnerSlot) -> float:
    is_to_stop = slot.cancelled == slot.began and slot.stopped != slot.began
    return min(slot.deadline, slot.cancelled_at if is_to_stop else math.inf)


def _context() -> Any:
    # The thread that empties a logging queue would not survive a fork.
    may_fork = multiprocessing.get_start_method() == "fork" and not logs.is_queued()
    return multiprocessing.get_context("fork" if may_fork else "spawn")
