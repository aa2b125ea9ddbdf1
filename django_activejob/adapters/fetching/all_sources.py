"""All the sources of jobs that one ``runjobs`` serves, as one.

A broker that is down holds up only its own jobs.
"""
import time
from contextlib import suppress
from typing import Any, Callable, Collection, Sequence

from django_activejob.adapters.broker import BrokerAdapter
from django_activejob.adapters.choice import adapters_in_use, brokers_in_use, runs_from_rows
from django_activejob.adapters.database import claiming, recovery
from django_activejob.adapters.database.source import DatabaseSource
from django_activejob.adapters.fetching.polling import Watch
from django_activejob.adapters.fetching.protocols import Source, SourceQueue
from django_activejob.adapters.fetching.worker_exit import WorkerExit
from django_activejob.adapters.monitoring import instructions
from django_activejob.adapters.monitoring.running_jobs import Label
from django_activejob.adapters.sending import due_rows
from django_activejob.core.queues import QueuePattern
from django_activejob.errors import BrokerUnavailable

# Each with the queue that it is from.
Claim = tuple[SourceQueue, Any]
Result = tuple[SourceQueue, Any]
# Takes seconds and sockets. It ends when one has data, and says if it was ended on purpose.
Sleep = Callable[[float, Sequence[Any]], bool]


class Backend:
    def __init__(self, queues: Sequence[str]) -> None:
        self.patterns = list(map(QueuePattern, queues))
        self.brokers = [source for each in brokers_in_use() for source in each.sources()]
        self.sources: list[Source] = [*self.brokers, DatabaseSource()]
        consumers = [each.consumer() for each in brokers_in_use()]
        self.consumer: Any = next((each for each in consumers if each), None)

    @property
    def has_much_to_do(self) -> bool:
        """If not, one process of ours is enough: all jobs are for other consumers."""
        return bool(self.patterns and (self.brokers or any(map(runs_from_rows, adapters_in_use()))))

    def impossible_queues(self) -> list[str]:
        """Those that are asked for by name, and that no job can be sent to."""
        adapters = adapters_in_use()
        if not all(isinstance(each, BrokerAdapter) for each in adapters):
            return []
        named = (each for each in self.patterns if not each.has_wildcard)
        return [queue.text for queue in named if not any(each.may_have(queue) for each in adapters)]

    def queue_of(self, worker: int) -> "Queue":
        return Queue(self, worker)

    def missing_workers(self) -> set[int]:
        missing: set[int] = set()
        for source in self.sources:
            with suppress(BrokerUnavailable):
                missing.update(source.missing_workers(self.patterns))
        return missing

    def labels(self, worker: int, tickets: Collection[int]) -> dict[int, Label]:
        labels: dict[int, Label] = {}
        for source in self.sources:
            with suppress(BrokerUnavailable):
                labels |= source.labels(worker, tickets)
        return labels

    def recover(self, worker_exit: WorkerExit) -> bool:
        recovered = 0
        for source in self.sources:
            with suppress(BrokerUnavailable):
                recovered += source.recover(worker_exit)
        return recovered == len(self.sources)

    def count_suspects(self) -> int:
        return recovery.suspects_for(self.patterns).count()


class Queue:
    """One worker process's view of the jobs, for its poller."""

    def __init__(self, backend: Backend, worker: int) -> None:
        self._backend, self._worker = backend, worker
        self._queues = [source.queue_of(worker) for source in backend.sources]
        self._database = self._queues[-1]
        self._watches = [Watch(queue, backend.patterns) for queue in self._queues]
        self._paused, self._pauses_mark = instructions.NONE_PAUSED, -1

    def heed_pauses(self, mark: int) -> None:
        """Reads which queues are paused, unless the mark says that it knows."""
        if mark != self._pauses_mark:
            self._paused = instructions.read().paused
            self._pauses_mark = instructions.mark_of(self._paused)
            for watch in self._watches:
                watch.make_due()

    def fetch(self, limit: int) -> list[Claim]:
        """Of the first pattern that has any. Raises if there is none, and a broker is down."""
        self._watches.append(self._watches.pop(0))  # They take turns to go first.
        began, outage = time.monotonic(), None
        due = [watch for watch in self._watches if watch.is_due]
        for pattern in self._backend.patterns:
            for watch in due:
                try:
                    if items := watch.fetch(pattern, limit, self._paused):
                        return [(watch.queue, item) for item in items]
                except BrokerUnavailable as error:
                    outage = error
        for watch in due:
            watch.note_none(looked_at=began)
        if outage:
            raise outage
        return []

    def fetch_suspect(self) -> list[Claim]:
        """At most one of the jobs that have to run alone. ``fetch`` gives none of them."""
        items = claiming.claim_suspect(self._backend.patterns, self._worker)
        return [(self._database, item) for item in items]

    def wait(self, seconds: float, sleep: Sleep, wants_jobs: bool) -> bool:
        """Returns whether a notice has come. That cuts the wait short if jobs are wanted."""
        until, is_over = time.monotonic() + seconds, False
        heeded = self._watches if wants_jobs else []
        has_news = False
        while True:
            has_news |= any([watch.has_news() for watch in self._watches])
            if is_over or has_news and wants_jobs or (left := until - time.monotonic()) <= 0:
                return has_news
            sockets = [socket for watch in heeded if (socket := watch.socket())]
            is_over = sleep(min([left, *(watch.check_in for watch in heeded)]), sockets)

    def catch_up(self) -> bool:
        """Bring due jobs on without waiting for the supervisor, and say if any are on their way."""
        for watch in self._watches:
            watch.make_due()
        return due_rows.catch_up() or any([each.catch_up() for each in self._backend.brokers])

    def acknowledge(self, batch: Sequence[Result]) -> None:
        for queue in self._queues:
            if results := [result for origin, result in batch if origin is queue]:
                queue.acknowledge(results)

    def flush(self) -> bool:
        """Tell the brokers what has been acknowledged. False if one could not be told."""
        return self._ask_each(lambda queue: queue.flush())

    def release(self, keep: Collection[int]) -> bool:
        """Put back all else that this worker holds. False if a broker could not be asked to."""
        return self._ask_each(lambda queue: queue.release(keep))

    def _ask_each(self, ask: Callable[[SourceQueue], None]) -> bool:
        answers = 0
        for queue in self._queues:
            with suppress(BrokerUnavailable):
                ask(queue)
                answers += 1
        return answers == len(self._queues)
