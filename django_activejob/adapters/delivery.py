"""Run a delivered job with all that a queue promises, whichever consumer delivered it."""
import json
import math
from functools import partial
from typing import Any, Callable, NamedTuple

from django_activejob.adapters import receipts
from django_activejob.adapters.atomic import perform_atomically
from django_activejob.adapters.connections import ThreadConnections
from django_activejob.adapters.receipts import Hold, Receipt, Store, receipt_for
from django_activejob.core import clock, events, execution, locale, payloads, receiving
from django_activejob.core.execution import Performer, perform_with_callbacks
from django_activejob.core.job import ApplicationJob
from django_activejob.core.outcome import Outcome, State, Superseded
from django_activejob.core.timeouts import TimeLimit
from django_activejob.durations import to_positive_timedelta
from django_activejob.models import JobRecord

RECORD_KEY = "record_id"  # In the payload of a job that has a row.


class Runner(NamedTuple):
    """What one thread brings to each of its jobs."""

    connections: ThreadConnections
    # Told when the job's timeout runs out, and told infinity once the job has stopped.
    note_deadline: Callable[[float], None] = lambda deadline: None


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

    outcome = run(job, store, Runner(ThreadConnections()))
    if outcome and not is_plain_finish(outcome):
        store(receipt_for(outcome))


def _execute_with_row(job: ApplicationJob, hold: Hold) -> None:
    runner, store = Runner(ThreadConnections()), store_through(hold)
    if not _start(hold, job):
        events.warn(job, "superseded", "Skipped %s: it has been run or discarded already")
    elif outcome := run(job, store, runner):
        store(receipt_for(outcome))


def run(job: ApplicationJob, store: Store, runner: Runner) -> Outcome | None:
    """The outcome, for the caller to store. None means that another run has the job."""
    runner.connections.before_job()
    try:
        return receiving.run(
            job, partial(runner.connections.guard, partial(_perform, store, runner))
        )
    except Superseded:
        events.warn(job, "superseded", "Rolled back %s: another run of it came first")
        return None
    finally:
        runner.connections.after_job()


def conclude(job: ApplicationJob, error: BaseException, runner: Runner) -> Outcome:
    """Let a job's handlers deal with the end of a run whose process is gone."""
    runner.connections.before_job()
    try:
        return execution.conclude(job, error)
    finally:
        runner.connections.after_job()


def store_through(hold: Hold) -> Store:
    return lambda receipt: bool(receipts.store([(hold, receipt)]))


def is_plain_finish(outcome: Outcome) -> bool:
    return outcome.state is State.FINISHED and not outcome.job.track_status


def _perform(store: Store, runner: Runner, job: ApplicationJob) -> Any:
    perform: Performer = perform_with_callbacks
    if job.timeout is not None:
        perform = partial(_perform_in_time, runner)
    try:
        return perform_atomically(perform, store, job) if job.atomic else perform(job)
    finally:
        runner.note_deadline(math.inf)  # Only now, so that no on_commit hook can hang for ever.


def _perform_in_time(runner: Runner, job: ApplicationJob) -> Any:
    seconds = to_positive_timedelta(job.timeout).total_seconds()
    limit = TimeLimit(seconds, unblock=runner.connections.cancel_queries)
    runner.note_deadline(limit.deadline)
    return limit.run(partial(perform_with_callbacks, job))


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
