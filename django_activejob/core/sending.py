"""Give sealed jobs to their adapter, once the caller's transactions allow it."""
from functools import partial
from typing import Any, Callable, Sequence

from django_activejob.core import events, hooks, payloads
from django_activejob.core.adapter_lookup import get_adapter
from django_activejob.core.calling import call
from django_activejob.core.hooks import Jobs
from django_activejob.core.transactions import Commit, open_transactions


def send(jobs: Jobs) -> Jobs:
    """The jobs share one adapter, and all or none have marks. Returns those that were kept."""
    adapter = get_adapter(type(jobs[0]))
    if payloads.MARKS in payloads.of(jobs[0]):
        return hooks.flow.send(adapter, jobs)
    send_to(adapter, jobs)
    return jobs


def send_to(adapter: Any, jobs: Jobs) -> None:
    if getattr(adapter, "follows_transactions", False) or not (waited_for := open_transactions()):
        _hand_over(adapter, jobs)
    else:
        for batch in [jobs] if hasattr(adapter, "enqueue_all") else ([job] for job in jobs):
            after_commit(waited_for, batch, partial(_hand_over, adapter))


def after_commit(transactions: Sequence[Any], jobs: Jobs, deliver: Callable[[Jobs], None]) -> None:
    def deliver_without_raising() -> None:
        # The caller's data is saved by now, and an error would drop the hooks after this one.
        try:
            deliver(jobs)
        except Exception as error:
            events.not_sent(jobs, error)

    Commit(transactions, then=deliver_without_raising)


def _hand_over(adapter: Any, jobs: Jobs) -> None:
    if len(jobs) > 1 and hasattr(adapter, "enqueue_all"):
        call(adapter.enqueue_all, jobs)
        return
    for job in jobs:
        if job.scheduled_at is None:
            call(adapter.enqueue, job)
        else:
            call(adapter.enqueue_at, job, job.scheduled_at)
