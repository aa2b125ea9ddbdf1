"""Run a delivered job with all that a queue promises, whichever consumer delivered it."""
import math
from functools import partial
from typing import Any, Callable, NamedTuple

from django_activejob.adapters.connections.between_jobs import ThreadConnections
from django_activejob.adapters.monitoring.run_counts import Tally
from django_activejob.adapters.running.atomic import perform_atomically
from django_activejob.adapters.storing.receipts import Store
from django_activejob.core import events, execution, hooks, receiving
from django_activejob.core.cancelling import Canceller
from django_activejob.core.execution import Performer
from django_activejob.core.job import ApplicationJob
from django_activejob.core.outcome import Outcome, State, Superseded
from django_activejob.core.payloads import MARKS
from django_activejob.core.timeouts import TimeLimit
from django_activejob.durations import to_positive_timedelta


class Runner(NamedTuple):
    """What one thread brings to each of its jobs."""

    connections: ThreadConnections
    canceller: Canceller
    tally: Tally
    is_stopping: Callable[[], bool]
    # Told when the job's timeout runs out, and told infinity once the job has stopped.
    note_deadline: Callable[[float], None]

    @classmethod
    def for_this_thread(
        cls,
        connections: ThreadConnections,
        tally: Tally,
        is_stopping: Callable[[], bool],
        note_deadline: Callable[[float], None] = lambda deadline: None,
        note_stop: Callable[[], None] = lambda: None,
    ) -> "Runner":
        canceller = Canceller(connections.cancel_queries, note_stop)
        return cls(connections, canceller, tally, is_stopping, note_deadline)


def run(job: ApplicationJob, store: Store, runner: Runner) -> Outcome | None:
    """The outcome, for the caller to store. None means that another run has the job."""
    runner.connections.before_job()
    job._flow_delivery = store, runner
    try:
        if job._flow_controls and not hooks.flow.may_start(job):
            return Outcome(job, State.BLOCKED)
        perform = partial(runner.connections.guard, _performer(job, store, runner))
        return runner.tally.note(receiving.run(job, perform))
    except Superseded:
        verb = "Rolled back" if job.atomic else "Stopped"
        events.warn(job, "superseded", f"{verb} %s: another run of it came first")
        return None
    finally:
        runner.connections.after_job()


def run_unless(
    verdict: BaseException | None, job: ApplicationJob, store: Store, runner: Runner
) -> Outcome | None:
    """With a verdict, the job's handlers deal with the end of a run whose process is gone."""
    if verdict is None or job._load_error:
        return run(job, store, runner)
    runner.canceller.note_stop()
    runner.connections.before_job()
    try:
        return runner.tally.note(execution.conclude(job, verdict))
    finally:
        runner.connections.after_job()


def is_plain_finish(outcome: Outcome) -> bool:
    job: Any = outcome.job
    leaves_a_trace = job.track_status or job._flow_progress or MARKS in job._payload
    return outcome.state is State.FINISHED and not leaves_a_trace


def _performer(job: ApplicationJob, store: Store, runner: Runner) -> Performer:
    has_limit = job.timeout is not None
    perform: Any = partial(_perform_in_time, runner) if has_limit else runner.canceller.perform
    if job.atomic:
        perform = partial(perform_atomically, perform, store)
    return partial(_until_stopped, perform, runner) if has_limit else perform


def _until_stopped(perform: Performer, runner: Runner, job: ApplicationJob) -> Any:
    try:
        return perform(job)
    finally:
        runner.note_deadline(math.inf)  # Only now, so that no on_commit hook can hang for ever.


def _perform_in_time(runner: Runner, job: ApplicationJob) -> Any:
    seconds = to_positive_timedelta(job.timeout).total_seconds()
    limit = TimeLimit(seconds, unblock=runner.connections.cancel_queries)
    runner.note_deadline(limit.deadline)
    return limit.run(partial(runner.canceller.perform, job))
