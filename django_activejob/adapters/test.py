"""Keep jobs in a list, for tests to look at."""
from collections import defaultdict
from datetime import datetime

from django_activejob.core import payloads
from django_activejob.core.job import ApplicationJob
from django_activejob.core.transactions import Commit, not_rolled_back, open_transactions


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
        self._recorded: dict[Commit, ApplicationJob] = {}
        self._by_key: dict[str, list[Commit]] = defaultdict(list)
        self._replaced_by: dict[Commit, Commit] = {}

    def enqueue(self, job: ApplicationJob) -> None:
        self._record(job)

    def enqueue_at(self, job: ApplicationJob, when: datetime) -> None:
        self.enqueue(job)

    @property
    def enqueued(self) -> list[ApplicationJob]:
        """The jobs as a worker would get them, oldest first."""
        return [self._recorded[commit] for commit in self._standing(list(self._recorded))]

    def clear(self) -> None:
        self._recorded.clear()
        self._by_key.clear()
        self._replaced_by.clear()

    # These two are for flow control.

    def waiting_twin(self, key: str) -> ApplicationJob | None:
        return next((self._recorded[commit] for commit in self._waiting(key)), None)

    def enqueue_in_place_of_twins(self, job: ApplicationJob, key: str) -> None:
        twins, commit = self._waiting(key), self._record(job)
        self._replaced_by |= dict.fromkeys(twins, commit)
        self._by_key[key].append(commit)

    def _record(self, job: ApplicationJob) -> Commit:
        as_delivered = payloads.read(payloads.parse(job.serialize()), type(job))
        self._recorded[commit := Commit(open_transactions(), then=lambda: None)] = as_delivered
        return commit

    def _waiting(self, key: str) -> list[Commit]:
        return [c for c in self._standing(self._by_key[key]) if not self._recorded[c].executions]

    def _standing(self, commits: list[Commit]) -> list[Commit]:
        """A job comes back if the one that took its place is rolled back."""
        alive = set(kept := not_rolled_back(commits))
        return [commit for commit in kept if self._replaced_by.get(commit) not in alive]
