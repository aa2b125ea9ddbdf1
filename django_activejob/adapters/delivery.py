"""Run a delivered job with all that a queue promises, whichever consumer delivered it."""
import json
from functools import partial
from typing import Any

from django_activejob.adapters import receipts
from django_activejob.adapters.atomic import perform_atomically
from django_activejob.adapters.connections import ThreadConnections
from django_activejob.adapters.receipts import Hold, Receipt, Store, receipt_for
from django_activejob.core import clock, events, locale, payloads, receiving
from django_activejob.core.execution import Performer, perform_with_callbacks
from django_activejob.core.job import ApplicationJob
from django_activejob.core.outcome import Outcome, State, Superseded
from django_activejob.core.timeouts import time_limit
from django_activejob.durations import to_positive_timedelta
from django_activejob.models import JobRecord

RECORD_KEY = "record_id"  # In the payload of a job that has a row.


@locale.preserved()
def execute(data: Any) -> None:
    """``ApplicationJob.execute``."""
    job = receiving.receive(data, overrides={})
    pk = payloads.of(job).get(RECORD_KEY)
    if type(pk) is int:
        _execute_with_row(job, Hold(pk, JobRecord.ELSEWHERE, job.executions))
        return

    def store(receipt: Receipt) -> bool:
        return receipts.store_in_new_row(job, _text(data), receipt)

    outcome = run(job, store, ThreadConnections())
    if outcome and not is_plain_finish(outcome):
        store(receipt_for(outcome))


def _execute_with_row(job: ApplicationJob, hold: Hold) -> None:
    connections, store = ThreadConnections(), store_through(hold)
    if not _start(hold, job):
        events.warn(job, "superseded", "Skipped %s: it has been run or discarded already")
    elif outcome := run(job, store, connections):
        store(receipt_for(outcome))


def run(job: ApplicationJob, store: Store, connections: ThreadConnections) -> Outcome | None:
    """The outcome, for the caller to store. None means that another run has the job."""
    perform: Performer = _perform_in_time
    if job.atomic:
        perform = partial(perform_atomically, perform, store)
    try:
        return receiving.run(job, partial(connections.guard, perform))
    except Superseded:
        events.warn(job, "superseded", "Rolled back %s: another run of it came first")
        return None


def store_through(hold: Hold) -> Store:
    return lambda receipt: bool(receipts.store([(hold, receipt)]))


def is_plain_finish(outcome: Outcome) -> bool:
    return outcome.state is State.FINISHED and not outcome.job.track_status


def _perform_in_time(job: ApplicationJob) -> Any:
    if job.timeout is None:
        return perform_with_callbacks(job)
    with time_limit(to_positive_timedelta(job.timeout).total_seconds()):
        return perform_with_callbacks(job)


def _start(hold: Hold, job: ApplicationJob) -> bool:
    """A running row counts too: its sender may not have let go, or its consumer may have died."""
    sent = JobRecord.objects.filter(pk=hold.pk, executions=hold.executions, worker__isnull=False)
    return bool(
        sent.filter(job_id=receipts.as_uuid(job.job_id)).update(
            state=State.RUNNING, worker=hold.worker, started_at=clock.now()
        )
    )


def _text(data: Any) -> str:
    if isinstance(data, bytes):
        return data.decode(errors="backslashreplace")
    return data if isinstance(data, str) else json.dumps(data, default=repr, skipkeys=True)
