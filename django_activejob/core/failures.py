"""Decide what becomes of a job that raised."""
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING

from django_activejob.core import payloads, rules, serializing, waits
from django_activejob.core.calling import call
from django_activejob.core.options import Options
from django_activejob.core.outcome import Outcome, State
from django_activejob.core.postponements import postpone
from django_activejob.core.queues import with_prefix
from django_activejob.errors import (
    Abort,
    DatabaseUnavailable,
    EnqueueError,
    JobCancelled,
    UnreadableJob,
    WorkerCrashed,
)

if TYPE_CHECKING:
    from django_activejob.core.job import ApplicationJob


def handle(job: "ApplicationJob", error: BaseException, may_retry: bool) -> Outcome:
    job._requested_retry = None
    outcome = Outcome(job, State.FAILED, error=error)
    try:
        if job._is_cancelled:
            outcome.state, outcome.error = State.DISCARDED, _as_cancellation(error)
        elif obstacle := obstacle_of(job):
            outcome.error = obstacle
            if may_retry:
                postpone(outcome)
        elif isinstance(error, Abort):
            outcome.state = State.DISCARDED
        elif not isinstance(error, WorkerCrashed) and (match := rules.find(type(job), error)):
            _apply(*match, outcome, may_retry)
    except BaseException as raised:
        _fail(outcome, raised)
    if outcome.state in (State.FAILED, State.DISCARDED):
        _run_after_discard(outcome)
    return outcome


def obstacle_of(job: "ApplicationJob") -> Exception | None:
    """What kept the job from loading through no fault of its own, if anything did."""
    error = job._load_error
    return error if isinstance(error, (UnreadableJob, DatabaseUnavailable)) else None


def retry_as_requested(outcome: Outcome, options: Options, may_retry: bool) -> None:
    """Carry out a call of ``retry_job``."""
    try:
        if not may_retry:
            raise EnqueueError(
                f"{outcome.job.job_name} called retry_job() on its last allowed run."
            )
        schedule_retry(outcome, options)
    except Exception as raised:
        _fail(outcome, raised)
        _run_after_discard(outcome)


def schedule_retry(outcome: Outcome, options: Options) -> None:
    _retry(outcome, waits.moment_after(options.when or 0), options)


def _as_cancellation(error: BaseException) -> JobCancelled:
    """The job may have turned it into another error, or had its query cut short."""
    if isinstance(error, JobCancelled):
        return error
    cancellation = JobCancelled()
    cancellation.__cause__ = error
    return cancellation


def _apply(rule: rules.Rule, matched: BaseException, outcome: Outcome, may_retry: bool) -> None:
    job = outcome.job
    if isinstance(rule, rules.Rescue):
        call(getattr(job, rule.method_name), matched)
        outcome.state = State.FINISHED
    elif isinstance(rule, rules.Discard):
        if rule.then:
            call(rule.then, job, matched)
        outcome.state = State.DISCARDED
    elif may_retry:
        failures = count_failure(job, rule.counter)
        if rule.attempts is None or failures < rule.attempts:
            _retry(outcome, waits.moment_after(rule.wait(failures, matched)), rule.changes)
            outcome.attempts = failures, rule.attempts
        elif rule.exhausted:
            call(rule.exhausted, job, matched)


def count_failure(job: "ApplicationJob", counter: str) -> int:
    payload = payloads.of(job)
    counts = payload["exception_executions"]
    payload["exception_executions"] = {**counts, counter: counts.get(counter, 0) + 1}
    return payload["exception_executions"][counter]


def _retry(outcome: Outcome, when: datetime, changes: Options) -> None:
    job = outcome.job
    if changes.metadata:
        job.metadata.update(changes.metadata)
    serializing.refresh_metadata(job)
    if changes.queue is not None:
        job.queue_name = with_prefix(changes.queue)
    if changes.priority is not None:
        job.priority = changes.priority
    payloads.of(job).update(
        queue_name=serializing.queue_name_of(job),
        priority=serializing.priority_of(job),
        executions=job.executions,
        scheduled_at=payloads.write_time(when),
        unreadable_since=None,
    )
    outcome.state, outcome.retry_at = State.RETRYING, when


def _run_after_discard(outcome: Outcome) -> None:
    for name in outcome.job._callbacks.after_discard:
        try:
            with suppress(Abort):
                call(getattr(outcome.job, name), outcome.error)
        except BaseException as raised:
            _fail(outcome, raised)


def _fail(outcome: Outcome, raised: BaseException) -> None:
    outcome.state = State.FAILED
    if outcome.error is None:
        outcome.error = raised
    elif raised is not outcome.error:
        outcome.handler_error = raised
