"""One run of a job, from its first callback to its outcome."""
import contextvars
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Callable

from django.db import transaction

from django_activejob import conf
from django_activejob.core import (
    deserializing,
    events,
    failures,
    hooks,
    locale,
    payloads,
    serializing,
    signature,
)
from django_activejob.core.callbacks import Passage
from django_activejob.core.calling import call, require_no_event_loop, running_job
from django_activejob.core.outcome import Outcome, State, Superseded, Suspended
from django_activejob.errors import EnqueueError, JobCancelled

if TYPE_CHECKING:
    from django_activejob.core.job import ApplicationJob

# Calls ``perform_with_callbacks``, inside whatever its runner needs, and returns the result.
Performer = Callable[["ApplicationJob"], Any]


def perform_atomically_if_asked(job: "ApplicationJob") -> Any:
    """For a job that runs in its caller."""
    with ExitStack() as stack:
        job._flow_nesting = hooks.nesting()
        stack.callback(setattr, job, "_flow_nesting", None)
        if job.atomic:
            stack.enter_context(transaction.atomic(using=conf.get("DATABASE")))
        result = perform_with_callbacks(job)
    if job._payload and not job._requested_retry:
        job._payload.pop(payloads.CHECKPOINT, None)
    return result


def perform_now(job: "ApplicationJob") -> Any:
    """Run this job here and now, and return what ``perform`` returns."""
    if not hasattr(job, "perform"):
        raise EnqueueError(f"{job.job_name} has no perform method, so it cannot run here.")
    require_no_event_loop(job.perform, "await sync_to_async(Job.perform_now)(...)")
    if job._payload is None:
        signature.check_arguments(job)
        serializing.settle_queue_and_priority(job)
    outcome = _attempt(job, perform_atomically_if_asked, may_retry=False)
    events.ended(outcome, caller_gets_error=True)
    outcome.raise_if_failed()
    return outcome.result


def run(
    job: "ApplicationJob", perform: Performer = perform_atomically_if_asked, may_retry: bool = True
) -> Outcome:
    """Run a job that came from a queue. Its errors end up in the outcome.

    Its language and zone stay active afterwards: see ``locale.preserved``.
    """
    locale.activate(payloads.of(job))
    return contextvars.copy_context().run(_run_to_its_end, job, perform, may_retry)


def conclude(job: "ApplicationJob", error: BaseException) -> Outcome:
    """End a run whose process is gone, as if it had raised this error."""
    locale.activate(payloads.of(job))
    return contextvars.copy_context().run(_handle_to_its_end, job, error)


def _run_to_its_end(job: "ApplicationJob", perform: Performer, may_retry: bool) -> Outcome:
    running_job.set(job)
    return _end(_attempt(job, perform, may_retry), may_retry)


def _handle_to_its_end(job: "ApplicationJob", error: BaseException) -> Outcome:
    running_job.set(job)
    job.executions += 1
    job._is_running, job._is_cancelled = True, isinstance(error, JobCancelled)
    outcome = failures.handle(job, error, may_retry=True)
    job._is_running = False
    return _end(outcome, may_retry=True)


def _end(outcome: Outcome, may_retry: bool) -> Outcome:
    if (retry := outcome.job._requested_retry) and outcome.state is State.FINISHED:
        failures.retry_as_requested(outcome, retry, may_retry)
    events.ended(outcome)
    return outcome


def _attempt(job: "ApplicationJob", perform: Performer, may_retry: bool) -> Outcome:
    job.executions += 1
    job._is_running, job._requested_retry = True, None
    events.started(job)
    began = time.perf_counter()
    try:
        job._load_error = None
        outcome = Outcome(job, State.FINISHED, perform(job))
    except Superseded:
        raise
    except Suspended:
        outcome = Outcome(job, State.FINISHED) if job._requested_retry else _put_back(job)
    except BaseException as error:
        outcome = failures.handle(job, error, may_retry)
    finally:
        job._is_running = False
    outcome.duration = time.perf_counter() - began
    return outcome


def _put_back(job: "ApplicationJob") -> Outcome:
    job.executions -= 1
    return Outcome(job, State.QUEUED, postponed=True)


def perform_with_callbacks(job: "ApplicationJob") -> Any:
    deserializing.require_fitting_arguments(job)  # Callbacks count on that too.
    passage = job._callbacks.perform.run(job, _load_and_perform, Passage())
    if not passage.completed:
        if error := failures.obstacle_of(job):
            raise error
        if passage.abort:
            raise passage.abort
    return passage.result


def _load_and_perform(job: "ApplicationJob") -> Any:
    args, kwargs, _ = job.args, job.kwargs, job.metadata
    job._load_error = None
    if job._flow_on_perform:
        job._flow_on_perform()
    return call(job.perform, *args, **kwargs)
