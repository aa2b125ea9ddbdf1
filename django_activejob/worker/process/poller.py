"""The one thread of a worker process that talks to the queue."""
import time
from contextlib import suppress
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, Protocol, Sequence

from django_activejob.adapters.fetching.all_sources import Claim, Queue
from django_activejob.batching import MOST_PARAMETERS
from django_activejob.worker.outages import Outage
from django_activejob.worker.process.wakeup import Wakeup

# A batch is sized to take a little less time than what has ended may wait to be stored.
BATCH_SECONDS, STORE_AT_LEAST_EVERY = 0.035, 0.045
LARGEST_BATCH = MOST_PARAMETERS
UNSTARTED_FOR_AT_MOST = 0.2
SHORTEST_POLL, LONGEST_POLL = 0.005, 0.25
# A claim that was given up for lost can still reach the server, long afterwards.
RECONCILE_EVERY = 5.0

# A claim, its result and how long it ran, which is None if it did not.
_Return = tuple[Claim, Any, float | None]


class Process(Protocol):
    """The process that a poller works in."""

    def is_stopping(self) -> bool:
        ...

    def may_start(self, claimed_at: float) -> bool:
        ...

    def may_leave(self) -> bool:
        ...

    def fetch(self, limit: int) -> Sequence[Claim]:
        """From the queue, whichever jobs this process is to run."""

    def report_held(self, count: int) -> None:
        ...

    def report_poll(self, has_failed: bool, trouble: str) -> None:
        ...


class Poller:
    """Claims jobs in batches for the runners, and stores their results in batches."""

    def __init__(self, queue: Queue, threads: int, process: Process) -> None:
        self._queue, self._threads, self._process = queue, threads, process
        # Shared with the runners. None in the first tells a runner to end.
        self._unstarted: SimpleQueue[Any] = SimpleQueue()
        self._returned: list[_Return] = []
        self._wakeup = Wakeup()

        # Claims whose results are not stored yet, by id(), oldest first, and when each came.
        self._held: dict[int, tuple[Claim, float]] = {}
        self._release_at = time.monotonic() + RECONCILE_EVERY
        self._spare = 0  # How many to claim beyond one for each idle runner.
        self._low_water = 0  # With fewer unstarted than this, it claims, so that no runner waits.
        self._interval = SHORTEST_POLL

    # For the runners.

    def next_claim(self) -> tuple[Claim, float] | None:
        """Blocks until there is one, and tells when it was asked for. None means no more."""
        if self._unstarted.qsize() <= self._low_water:
            self._wakeup.set()
        return self._unstarted.get()

    def give_back(self, claim: Claim) -> None:
        self._returned.append((claim, None, None))

    def note_result(self, claim: Claim, result: Any, seconds: float) -> None:
        self._returned.append((claim, result, seconds))

    # For its own thread.

    def work(self) -> None:
        outage = Outage()
        try:
            while True:
                with outage:
                    if self._poll_once():
                        return
                self._process.report_poll(outage.is_on, outage.trouble)
                if outage.is_on:
                    self._release_at = 0  # The answer to a claim may have been lost.
                    time.sleep(outage.retry_after)
                    self._queue.wait(0, self._wakeup.wait, wants_jobs=False)  # Reads any notices.
                else:
                    self._wait()
        finally:
            self._take_back_unstarted()
            for _ in range(self._threads):
                self._unstarted.put(None)

    @property
    def _idle_runners(self) -> int:
        """Negative while there are more claims than runners."""
        return self._threads - (len(self._held) - len(self._returned))

    def _poll_once(self) -> bool:
        """True once there is nothing more to do."""
        is_stopping = self._process.is_stopping()
        if is_stopping or self._longest_wait() > UNSTARTED_FOR_AT_MOST:
            self._take_back_unstarted()
        self._store_results()
        is_stored = self._queue.flush()
        if is_stopping and not self._held and is_stored:
            with Outage():  # Failing that, whoever recovers this process will.
                self._release_if_due()
            return True
        self._release_if_due()
        # Asked before the claim, since whatever ends later may leave more to do.
        may_leave = is_stored and not self._held and self._process.may_leave()
        is_last_look = may_leave and not self._queue.catch_up()
        now = time.monotonic()
        may_claim = self._is_short_of_jobs and self._process.may_start(now)
        self._offer_to_runners(self._claim() if may_claim else [], asked_at=now)
        return is_last_look and may_claim and not self._held

    @property
    def _is_short_of_jobs(self) -> bool:
        return self._idle_runners > (-self._low_water if self._spare else 0)

    def _claim(self) -> Sequence[Claim]:
        idle = self._idle_runners
        limit = min(max(idle, 0) + self._spare, min(idle, 0) + LARGEST_BATCH)
        claims = self._process.fetch(limit)
        # A queue that has run dry is not asked again at each start.
        self._low_water = min(self._spare // 2, self._threads - 1) if len(claims) == limit else 0
        return claims

    def _longest_wait(self) -> float:
        """Of any claim that no runner has taken. Those are the newest."""
        unstarted = list(islice(reversed(self._held.values()), self._unstarted.qsize()))
        return time.monotonic() - unstarted[-1][1] if unstarted else 0

    def _release_if_due(self) -> None:
        if time.monotonic() >= self._release_at:
            is_done = self._queue.release(
                keep={item.ticket for (_, item), _ in self._held.values()}
            )
            self._release_at = time.monotonic() + (RECONCILE_EVERY if is_done else LONGEST_POLL)

    def _store_results(self) -> None:
        """They stay in the list until they are stored, so an outage loses none."""
        returns = self._returned[:]
        if durations := [seconds for _, _, seconds in returns if seconds is not None]:
            self._queue.acknowledge([(claim[0], result) for claim, result, _ in returns if result])
            self._size_next_batch(durations)
        if len(durations) < len(returns):
            self._release_at = 0
        del self._returned[: len(returns)]
        for claim, _, _ in returns:
            del self._held[id(claim)]

    def _size_next_batch(self, durations: list[float]) -> None:
        """Quick jobs earn larger batches step by step, so a few cannot hoard the slow ones."""
        typical = max(sum(durations) / len(durations), 1e-6)
        fitting = int(BATCH_SECONDS / typical * self._threads)
        self._spare = min(fitting, LARGEST_BATCH, max(self._spare, 2 * len(durations)))

    def _offer_to_runners(self, claims: Sequence[Claim], asked_at: float) -> None:
        self._process.report_held(len(self._held) + len(claims))
        now = time.monotonic()
        for claim in claims:
            self._held[id(claim)] = claim, now
            self._unstarted.put((claim, asked_at))
        if claims:
            self._interval = SHORTEST_POLL
        elif self._idle_runners > 0:
            self._spare, self._interval = 0, min(self._interval * 2, LONGEST_POLL)

    def _take_back_unstarted(self) -> None:
        with suppress(Empty):
            while True:
                del self._held[id(self._unstarted.get_nowait()[0])]
                self._release_at, self._spare = 0, 0

    def _wait(self) -> None:
        """A runner with nothing to take wakes this thread. One with more to take does not."""
        if self._returned or not self._unstarted.empty():
            timeout = STORE_AT_LEAST_EVERY
        else:
            timeout = self._interval if self._idle_runners > 0 else LONGEST_POLL
        if self._queue.wait(timeout, self._wakeup.wait, wants_jobs=self._idle_runners > 0):
            self._interval = SHORTEST_POLL
