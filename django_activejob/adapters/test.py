"""Keep jobs in a list, for tests to look at."""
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
        self._replaced: dict[Commit, ApplicationJob] = {}

    def enqueue(self, job: ApplicationJob, replacing: ApplicationJob | None = None) -> None:
        as_delivered = payloads.read(payloads.parse(job.serialize()), type(job))
        commit = Commit(open_transactions(), then=lambda: None)
        self._recorded[commit] = as_delivered
        if replacing:
            self._replaced[commit] = replacing

    def enqueue_at(self, job: ApplicationJob, when: datetime) -> None:
        self.enqueue(job)

    @property
    def enqueued(self) -> list[ApplicationJob]:
        """The jobs as a worker would get them, oldest first."""
        standing = not_rolled_back(list(self._recorded))
        replaced = set(map(self._replaced.get, standing))
        return [job for job in map(self._recorded.__getitem__, standing) if job not in replaced]

    def clear(self) -> None:
        self._recorded.clear()
        self._replaced.clear()
