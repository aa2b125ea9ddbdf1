"""Keep jobs in a list, for tests to look at."""
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Iterable

from django_activejob.core import deserializing
from django_activejob.core.job import ApplicationJob
from django_activejob.core.transactions import Commit, not_rolled_back, open_transactions


@dataclass(eq=False)
class Entry:
    """One recorded job, from its enqueue to the end of its last run."""

    job: ApplicationJob
    commit: Commit
    is_running: bool = False
    has_ended: bool = False
    replaced_by: "Entry | None" = None  # A later twin, under ``@debounce``.

    @property
    def has_started(self) -> bool:
        return self.is_running or self.job.executions > 0

    @property
    def is_replaced(self) -> bool:
        return self.replaced_by is not None and not _standing([self])


class TestAdapter:
    """Records each job at the call, and forgets it if its transaction rolls back::

    SendReceipt.perform_later(order)
    [job] = get_adapter().enqueued
    assert job.args == (order,)
    """

    __test__ = False  # Or pytest would collect it.

    follows_transactions = True
    runs_in_caller = True

    def __init__(self) -> None:
        self._entries: list[Entry] = []
        self._by_key: dict[str, list[Entry]] = defaultdict(list)

    def enqueue(self, job: ApplicationJob) -> None:
        self.record(job)

    def enqueue_at(self, job: ApplicationJob, when: datetime) -> None:
        self.record(job)

    @property
    def enqueued(self) -> list[ApplicationJob]:
        """The jobs as a worker would get them, oldest first."""
        return [entry.job for entry in self.waiting()]

    def clear(self) -> None:
        self._entries.clear()
        self._by_key.clear()

    # The rest is for flow control and the test helpers. A key is what twins share.

    def record(self, job: ApplicationJob, key: str = "") -> Entry:
        entry = Entry(
            deserializing.as_delivered(job), Commit(open_transactions(), then=lambda: None)
        )
        self._entries.append(entry)
        if key:
            self._by_key[key].append(entry)
        return entry

    def waiting(self) -> list[Entry]:
        return [entry for entry in _standing(self._entries) if not entry.is_running]

    def with_key(self, key: str) -> list[Entry]:
        return _standing(self._by_key[key])


def _standing(entries: Iterable[Entry]) -> list[Entry]:
    """A job comes back if the one that took its place is rolled back."""
    unended = [entry for entry in entries if not entry.has_ended]
    twins = [entry.replaced_by for entry in unended if entry.replaced_by]
    alive = set(not_rolled_back([entry.commit for entry in (*unended, *twins)]))
    return [
        entry
        for entry in unended
        if entry.commit in alive and not (entry.replaced_by and entry.replaced_by.commit in alive)
    ]
