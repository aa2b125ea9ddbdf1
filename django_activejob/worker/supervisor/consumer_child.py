"""The supervisor's hold on a worker of a broker's own, such as Celery's."""
import math
import time
from itertools import islice
from multiprocessing import Pipe
from typing import Sequence

from django_activejob.adapters.fetching.all_sources import Backend
from django_activejob.adapters.sending import due_rows
from django_activejob.processes import kill_descendants
from django_activejob.worker.options import Options
from django_activejob.worker.supervisor.child import Child

# How long it has to give its jobs back to the broker, once the processes that ran them are killed.
GIVING_BACK_MAY_TAKE = 5


class ConsumerChild(Child):
    def __init__(self, options: Options, queues: frozenset[str]) -> None:
        self.consumed_queues = queues
        self._cut_short_at = math.inf
        self._its_end, self._pipe = Pipe(duplex=False)
        super().__init__(options, consumed_queues=queues, more_queues=self._its_end)
        self.threads = options.processes * options.threads

    def serve(self, queues: frozenset[str]) -> None:
        """A few at a time, and only once it has read the last, so that this never blocks."""
        if (new := queues - self.consumed_queues) and not self._its_end.poll():
            self._pipe.send(some := frozenset(islice(new, 10)))
            self.consumed_queues |= some

    def kill(self) -> None:
        """Were it killed itself, its jobs would come back only after the broker's timeout."""
        if self._cut_short_at == math.inf and self.process.is_alive():
            self._cut_short_at = time.monotonic()
            kill_descendants(self.process.pid)
        elif time.monotonic() > self._cut_short_at + GIVING_BACK_MAY_TAKE:
            super().kill()

    def take_back_claims(self, backend: Backend) -> None:
        """It has none."""


class ConsumerPlace:
    """It is empty if the project's adapters need no such worker."""

    def __init__(self, options: Options, backend: Backend) -> None:
        self.is_given_up = self.expects_more = False  # In a burst.
        self._options, self._backend = options, backend
        self._queues: frozenset[str] = frozenset()

    def look(self) -> None:
        """Find the queues that are to be served, which grow as jobs are sent to new ones."""
        if self._backend.consumer:
            self._queues = self._backend.consumer.queues(self._backend.patterns)
            self.expects_more = self._options.burst and due_rows.catch_up()

    def is_in_use(self, children: Sequence[Child]) -> bool:
        return any(each.consumed_queues for each in children) or self.is_vacant(children)

    def is_vacant(self, children: Sequence[Child]) -> bool:
        is_filled = any(each.consumed_queues and not each.is_retired for each in children)
        return bool(self._queues) and not (is_filled or self.is_given_up)

    def fill(self) -> ConsumerChild:
        return ConsumerChild(self._options, self._queues)

    def update_queues(self, children: Sequence[Child]) -> None:
        for child in children:
            if isinstance(child, ConsumerChild):
                child.serve(self._queues)
