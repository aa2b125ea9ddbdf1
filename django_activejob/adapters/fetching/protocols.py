"""What the database, and each Redis, supplies so that ``runjobs`` can run its jobs.

The worker does not look inside results, and reads only the ``ticket`` of a claim: a number other
than zero, which a supervisor can see even when the process that holds the claim is stuck or dead.
A row's is its key, and all others are negative.
"""
import math
from typing import Any, Collection, Protocol, Sequence

from django_activejob.adapters.fetching.worker_exit import WorkerExit
from django_activejob.adapters.monitoring.instructions import Paused
from django_activejob.adapters.monitoring.running_jobs import Label
from django_activejob.adapters.running.delivery import Runner
from django_activejob.core.queues import QueuePattern


class Notices:
    """How a source tells a worker process that it has jobs. This base never does."""

    check_every = math.inf  # For those that come through no socket.

    @property
    def are_reliable(self) -> bool:
        """Whether nearly every job brings one, at present."""
        return False

    def listen(self) -> None:
        """Called before each look, and may raise as a fetch does."""

    def socket(self) -> Any:
        """One that can be read when a notice has come."""

    def have_come(self, patterns: Sequence[QueuePattern]) -> bool:
        """Since the last call, for these queues. It neither waits nor raises."""
        return False


class SourceQueue(Protocol):
    """One worker process's view of the jobs. Only ``run`` is called from the jobs' threads."""

    @property
    def notices(self) -> Notices:
        ...

    def fetch(self, pattern: QueuePattern, limit: int, paused: Paused) -> Sequence[Any]:
        ...

    def run(self, claim: Any, runner: Runner) -> Any:
        ...

    def acknowledge(self, batch: Sequence[Any]) -> None:
        """What a broker has to be told can wait for ``flush``."""

    def flush(self) -> None:
        ...

    def release(self, keep: Collection[int]) -> None:
        """Put back all else that this worker holds, even if it never heard that it does."""


class Source(Protocol):
    """Any call but ``queue_of`` may raise a database error or BrokerUnavailable."""

    def queue_of(self, worker: int) -> SourceQueue:
        ...

    def missing_workers(self, patterns: Sequence[QueuePattern]) -> Collection[int]:
        """Those that hold jobs, but have no row any more."""

    def labels(self, worker: int, tickets: Collection[int]) -> dict[int, Label]:
        """For those of the tickets that are this source's, and that the worker still holds."""

    def recover(self, worker_exit: WorkerExit) -> bool:
        """Put its jobs back. False if some of them have to be tried again later."""
