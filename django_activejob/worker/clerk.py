"""The one thread of a worker process that talks to the queue."""
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Collection, NamedTuple, Protocol, Sequence

from django.db import reset_queries

from django_activejob.adapters.connections import ThreadConnections
from django_activejob.worker.outages import Outage

# A batch is sized to take about this long, and what has ended is stored at least this often.
BATCH_SECONDS = 0.04
LARGEST_BATCH = 500
UNSTARTED_FOR_AT_MOST = 1.0
SHORTEST_POLL, LONGEST_POLL = 0.005, 0.25


class _Return(NamedTuple):
    claim: Any
    was_run: bool
    result: Any = None
    seconds: float = 0


class Queue(Protocol):
    """What a backend supplies. The worker does not look inside its claims or results."""

    def fetch(self, limit: int) -> Sequence[Any]:
        ...

    def catch_up(self) -> None:
        """Make every job that is due fetchable, without waiting for the supervisor to."""

    def run(self, claim: Any, connections: ThreadConnections) -> Any:
        ...

    def acknowledge(self, batch: Sequence[Any]) -> None:
        ...

    def release(self, keep: Collection[Any]) -> None:
        ...


class Shift(Protocol):
    """How the clerk learns that its work is over."""

    def is_stopping(self) -> bool:
        ...

    def report(self, is_busy: bool) -> None:
        ...

    def ends_when_idle(self) -> bool:
        ...


class Clerk:
    """Claims jobs in batches for the runners, and stores their results in batches."""

    def __init__(self, queue: Queue, threads: int, shift: Shift) -> None:
        self._queue, self._threads, self._shift = queue, threads, shift
        # Shared with the runners. None in the first tells a runner to go home.
        self._unstarted: SimpleQueue[Any] = SimpleQueue()
        self._handed_in: list[_Return] = []
        self._bell: SimpleQueue[None] = SimpleQueue()

        self._held: dict[int, Any] = {}  # Claims whose results are not stored yet, by id().
        self._owes_release = False
        self._spare = 0  # How many to claim beyond one for each idle runner.
        self._claimed_at = 0.0
        self._poll = SHORTEST_POLL

    # For the runners.

    def next_claim(self) -> Any:
        """Blocks until there is one. None means that there will be no more."""
        while True:
            if self._unstarted.empty():
                self._bell.put(None)
            claim = self._unstarted.get()
            if claim is None or not self._shift.is_stopping():
                return claim
            self._handed_in.append(_Return(claim, was_run=False))

    def hand_in(self, claim: Any, result: Any, seconds: float) -> None:
        self._handed_in.append(_Return(claim, True, result, seconds))

    # For its own thread.

    def work(self) -> None:
        outage = Outage()
        try:
            while True:
                with outage:
                    if self._take_a_turn():
                        return
                reset_queries()
                if outage.is_on:
                    self._owes_release = True  # The answer to a claim may have been lost.
                    time.sleep(outage.RETRY_AFTER)
                else:
                    self._wait()
        finally:
            self._take_back_unstarted()
            for _ in range(self._threads):
                self._unstarted.put(None)

    @property
    def _idle_runners(self) -> int:
        """Negative while there are more claims than runners."""
        return self._threads - (len(self._held) - len(self._handed_in))

    def _take_a_turn(self) -> bool:
        """True once there is nothing more to do."""
        is_stopping = self._shift.is_stopping()
        if is_stopping or time.monotonic() - self._claimed_at > UNSTARTED_FOR_AT_MOST:
            self._take_back_unstarted()
        self._store_results()
        if is_stopping and not self._held:
            return True  # The supervisor puts back whatever is still in this process's name.
        if self._owes_release:
            self._queue.release(keep=list(self._held.values()))
            self._owes_release = False
        if not is_stopping and self._idle_runners > 0:
            self._claim()
        return not self._held and self._is_idle_for_good()

    def _is_idle_for_good(self) -> bool:
        self._shift.report(is_busy=False)
        if not self._shift.ends_when_idle():
            return False
        # A last look, since whatever ended meanwhile may have left more to do.
        self._queue.catch_up()
        return not self._claim()

    def _store_results(self) -> None:
        """They stay on the pile until they are stored, so an outage loses none."""
        returns = self._handed_in[:]
        if ran := [each for each in returns if each.was_run]:
            self._queue.acknowledge([each.result for each in ran if each.result is not None])
            self._size_next_batch([each.seconds for each in ran])
        self._owes_release |= len(ran) < len(returns)
        del self._handed_in[: len(returns)]
        for each in returns:
            del self._held[id(each.claim)]

    def _size_next_batch(self, durations: list[float]) -> None:
        """Quick jobs earn larger batches step by step, so a few cannot hoard the slow ones."""
        typical = max(sum(durations) / len(durations), 1e-6)
        fitting = int(BATCH_SECONDS / typical * self._threads)
        self._spare = min(fitting, max(self._spare, 2 * len(durations)))

    def _claim(self) -> bool:
        claims = self._queue.fetch(min(self._idle_runners + self._spare, LARGEST_BATCH))
        for claim in claims:
            self._held[id(claim)] = claim
            self._unstarted.put(claim)
        if claims:
            self._shift.report(is_busy=True)
            self._claimed_at, self._poll = time.monotonic(), SHORTEST_POLL
        else:
            self._spare, self._poll = 0, min(self._poll * 2, LONGEST_POLL)
        return bool(claims)

    def _take_back_unstarted(self) -> None:
        with suppress(Empty):
            while True:
                del self._held[id(self._unstarted.get_nowait())]
                self._owes_release, self._spare = True, 0

    def _wait(self) -> None:
        """A runner with nothing to take rings. One with a pile does not, so look in on it."""
        if self._handed_in or not self._unstarted.empty():
            timeout = BATCH_SECONDS
        else:
            timeout = self._poll if self._idle_runners > 0 else LONGEST_POLL
        with suppress(Empty):
            self._bell.get(timeout=timeout)
            while True:
                self._bell.get_nowait()
