"""What a broker can tell an operator about the jobs that wait in it."""
from datetime import datetime
from typing import Iterator, NamedTuple, Protocol

from django_activejob.core.payloads import Payload

# Reading a larger one would slow the page that lists it.
LARGEST_OPENED = 100_000


class QueueDepth(NamedTuple):
    name: str
    queued: int
    oldest_due_at: datetime | None  # None if the entry does not say.
    has_other_consumers: bool | None = False  # Than ``runjobs``. None if the broker cannot tell.


class Waiting(NamedTuple):
    queue_name: str
    size: int
    due_at: datetime | None = None
    payload: Payload | None = None  # None for one that is too large, or is the broker's own.


class Backlog(Protocol):
    """Any call may raise BrokerUnavailable. The iterators begin with the next to run."""

    def depths(self) -> list[QueueDepth]:
        """Of those of the project's queues in which anything waits."""

    def queued_in(self, queue: str) -> Iterator[Waiting]:
        ...

    def count_scheduled(self) -> int:
        """Those that the broker itself keeps until they are due."""
        return 0

    def scheduled(self) -> Iterator[Waiting]:
        return iter(())
