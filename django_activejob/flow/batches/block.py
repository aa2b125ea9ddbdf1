"""The jobs that are enqueued in one ``with`` block, held back until it exits."""
from abc import ABC, abstractmethod
from typing import Any, Iterable, Iterator, Sequence, TypeVar

from django_activejob.core import hooks
from django_activejob.core.hooks import Jobs
from django_activejob.core.job import ApplicationJob
from django_activejob.core.transactions import Commit, not_rolled_back, open_transactions
from django_activejob.flow import keys

T = TypeVar("T")


class Block(ABC):
    """Until then nothing is written, so a crash inside the block leaves nothing behind."""

    def __init__(self, batch_id: str) -> None:
        self.batch_id, self.key = batch_id, key_of(batch_id)
        self.other_keys: list[str] = []  # Of further batches that its jobs join.
        self.is_open = False
        # Each stretch of jobs that were held in the same transactions: its length, and their fate.
        self._lengths: list[int] = []
        self._commits: list[Commit] = []
        self._place: list[tuple[Any, ...]] | None = None

    def open(self) -> None:
        self._token, self.is_open = hooks.enclosing.set(self), True

    def close(self) -> None:
        """A task that was started in the block may outlive it, and still see it."""
        self.is_open = False
        hooks.enclosing.reset(self._token)

    def mark(self, job: ApplicationJob) -> None:
        for key in (self.key, *self.other_keys) if self.is_open else ():
            keys.add_key(job, key)

    def hold(self, adapter: Any, jobs: Jobs) -> None:
        transactions: list[Any] = open_transactions()
        # Django starts a new list of hooks at each commit and rollback.
        place = [(t.run_on_commit, t.savepoint_state, *t.savepoint_ids) for t in transactions]
        if self._place is None or _identities(place) != _identities(self._place):
            self._commits.append(Commit(transactions, then=lambda: None))
            self._lengths.append(0)
            self._place = place
        self._keep(adapter, jobs)
        self._lengths[-1] += len(jobs)

    @abstractmethod
    def release(self) -> None:
        ...

    def abandon(self) -> None:
        pass

    @abstractmethod
    def _keep(self, adapter: Any, jobs: Jobs) -> None:
        """All of them or none."""

    def _settle_fates(self) -> None:
        """Leave out the jobs whose transaction or savepoint has rolled back by now."""
        self._not_rolled_back = set(not_rolled_back(self._commits))

    def _standing(self, kept: Iterable[T]) -> Iterator[T]:
        stretches = zip(self._commits, self._lengths)
        fates = (each in self._not_rolled_back for each, n in stretches for _ in range(n))
        return (each for each, stands in zip(kept, fates) if stands)


def key_of(batch_id: str) -> str:
    return keys.BATCH + batch_id.replace("-", "")


def _identities(place: Sequence[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    return [(id(hooks), *savepoints) for hooks, *savepoints in place]
