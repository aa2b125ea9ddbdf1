"""What an adapter supplies so that ``runjobs`` can run its jobs.

The worker does not look inside results, and reads only the ``ticket`` of a claim: a number other
than zero, which a supervisor can see even when the process that holds the claim is stuck or dead.
"""
from typing import Any, Collection, NamedTuple, Protocol, Sequence

from django_activejob.adapters.delivery import Runner


class Departure(NamedTuple):
    """What is known of a process's end. Jobs go by their tickets."""

    worker: int
    has_crashed: bool
    running: frozenset[int] = frozenset()
    timed_out: frozenset[int] = frozenset()


class Queue(Protocol):
    """One worker process's view of the jobs. Only ``run`` is called from the jobs' threads."""

    def fetch(self, limit: int) -> Sequence[Any]:
        ...

    def fetch_suspect(self) -> Sequence[Any]:
        """At most one of the jobs that have to run alone. ``fetch`` gives none of them."""

    def catch_up(self) -> bool:
        """Make due jobs fetchable without waiting for the supervisor to, and say if any were."""

    def run(self, claim: Any, runner: Runner) -> Any:
        ...

    def acknowledge(self, batch: Sequence[Any]) -> None:
        ...

    def release(self, keep: Collection[int]) -> None:
        """Put back all else that this worker holds, even if it never heard that it does."""


class Backend(Protocol):
    """The jobs in the queues that one ``runjobs`` serves."""

    def queue_of(self, worker: int) -> Queue:
        ...

    def missing_workers(self) -> Collection[int]:
        """Those that hold jobs, but have no row any more."""

    def recover(self, departure: Departure) -> bool:
        """Put its jobs back. False if some of them have to be tried again later."""

    def count_suspects(self) -> int:
        ...
