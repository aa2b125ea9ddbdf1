"""What is known of a worker process's end."""
from typing import AbstractSet, NamedTuple


class WorkerExit(NamedTuple):
    """Jobs go by their tickets."""

    worker: int
    has_crashed: bool
    running: frozenset[int] = frozenset()
    timed_out: frozenset[int] = frozenset()  # Or cancelled.

    def involved(self, held: AbstractSet[int]) -> AbstractSet[int]:
        """Those that may have killed it. With no word of which were running, any may have."""
        return (self.running or held) if self.has_crashed else frozenset()
