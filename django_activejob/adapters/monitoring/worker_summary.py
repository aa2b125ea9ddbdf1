"""What a ``runjobs`` tells a broker's own tools about itself."""
from typing import NamedTuple, Sequence

from django_activejob.core.queues import QueuePattern

# What those tools can order.
GO_QUIET, STOP = "go quiet", "stop"


class WorkerSummary(NamedTuple):
    identity: str  # host:pid:random, as Sidekiq has it.
    patterns: Sequence[QueuePattern]
    started_at: float
    concurrency: int
    running: dict[int, frozenset[int]]  # Each process's tickets.
    is_quiet: bool

    @property
    def busy(self) -> int:
        return sum(map(len, self.running.values()))
