"""Check jobs, run their enqueue callbacks and hand them to their adapters."""
import re
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any, Iterable, Iterator, NoReturn, TypeVar

from django import db
from django.core.exceptions import SynchronousOnlyOperation

from django_activejob import conf
from django_activejob.core import (
    clock,
    events,
    hooks,
    ids,
    payloads,
    registry,
    sending,
    serializing,
    signature,
)
from django_activejob.core.adapter_lookup import get_adapter
from django_activejob.core.callbacks import Passage
from django_activejob.core.calling import running_job
from django_activejob.core.hooks import Jobs
from django_activejob.errors import Abort, EnqueueError

if TYPE_CHECKING:
    from django_activejob.core.job import ApplicationJob

J = TypeVar("J", bound="ApplicationJob")

JOBS_PER_BATCH = 1000
_MISSING_TABLE = re.compile(r"no such table: activejob_|activejob_\w+['\"] does(n't| not) exist")


class _NotKept(Abort):
    """Flow control has turned the job down, and has said why."""


def enqueue(job: J) -> J | None:
    return job if _enqueue_batch([job]) else None


def perform_all_later(*jobs: "ApplicationJob | Iterable[ApplicationJob]") -> int:
    """Enqueue many jobs with few round trips, and return how many were enqueued::

        perform_all_later(SendReceipt(order) for order in orders)

    A list is checked whole before any of it is sent. A generator is taken a thousand jobs at a
    time, so it can be of any length.
    """
    given: Any = jobs[0] if len(jobs) == 1 and isinstance(jobs[0], Iterable) else jobs
    if isinstance(given, (list, tuple)):
        return _enqueue_batch(given)
    remaining, count = iter(given), 0
    while batch := _collect(remaining):
        count += _enqueue_batch(batch)
    return count


def _collect(jobs: Iterator["ApplicationJob"]) -> Jobs:
    token = hooks.is_collecting.set(True)
    try:
        return list(islice(jobs, JOBS_PER_BATCH))
    finally:
        hooks.is_collecting.reset(token)


def prepare(job: "ApplicationJob") -> bool:
    """All that enqueueing does but the sending, which is for later. False if it was stopped."""
    _check([job])
    return job._callbacks.enqueue.run(job, _seal, Passage()).completed


def _enqueue_batch(jobs: Jobs) -> int:
    by_class, with_callbacks = _check(jobs)
    by_way: dict[tuple[int, bool], list["ApplicationJob"]] = {}
    enclosed = []  # An around callback must enclose the sending, so these go one at a time.
    try:
        for job in jobs:
            if with_callbacks and not _passes_before_callbacks(job):
                continue
            if not job._callbacks.enqueue.around:
                has_marks = payloads.MARKS in _seal(job)
                by_way.setdefault((id(by_class[type(job)]), has_marks), []).append(job)
                continue
            if len(jobs) > 1:
                serializing.build(job)  # Only to find its mistakes before anything is sent.
            enclosed.append(job)
    except BaseException as error:
        _unseal_and_raise(jobs, error)
    sent: list["ApplicationJob"] = []
    for batch in by_way.values():
        sent += _send(batch)
    for job in sent:
        events.enqueued(job)
        if with_callbacks:
            with suppress(Abort):
                job._callbacks.enqueue.run_after(job)
    return len(sent) + sum(map(_enqueue_enclosed, enclosed)) if enclosed else len(sent)


def _check(jobs: Jobs) -> tuple[dict[type, Any], bool]:
    """Refuse what could not run. Returns each class's adapter, and whether any has callbacks."""
    adapters: dict[type, Any] = {}
    with_callbacks = False
    for job in jobs:
        if (cls := type(job)) not in adapters:
            adapters[cls] = _checked_adapter(job)
            with_callbacks |= not job._callbacks.enqueue.is_empty
        if job._is_under_way:
            raise EnqueueError(
                f"{job!r} was enqueued already. Call perform_later() for a new job, "
                "or self.retry_job() to run this one again."
            )
        if job._is_argument:  # Each job that it was passed to may enqueue it.
            job.job_id = ids.new_id()
    if len(jobs) > 1 and len(set(map(id, jobs))) < len(jobs):
        raise EnqueueError("perform_all_later() got one job twice. Build a new one for each run.")
    if with_callbacks:  # None may run for a call that is refused, and they see the final values.
        for job in jobs:
            signature.check_arguments(job)
            serializing.settle_queue_and_priority(job)
    return adapters, with_callbacks


def _checked_adapter(job: "ApplicationJob") -> Any:
    if isinstance(job, type) or not hasattr(job, "_callbacks"):
        raise EnqueueError(
            f"perform_all_later() takes job instances, such as SendReceipt(order).set(wait=5), "
            f"but got {'a class' if isinstance(job, type) else f'a {type(job).__name__}'}."
        )
    cls: Any = type(job)
    registry.require_own_name(cls)
    if not getattr(adapter := get_adapter(cls), "runs_in_caller", False):
        registry.require_findable(cls)
    return adapter


def _passes_before_callbacks(job: "ApplicationJob") -> bool:
    try:
        job._callbacks.enqueue.run_before(job)
    except Abort as abort:
        events.not_enqueued(job, abort)
        return False
    return True


def _enqueue_enclosed(job: "ApplicationJob") -> bool:
    passage = job._callbacks.enqueue.run_rest(job, _seal_and_send, Passage())
    if not (passage.completed or isinstance(passage.abort, _NotKept)):
        events.not_enqueued(job, passage.abort)
    return passage.completed


def _seal_and_send(job: "ApplicationJob") -> None:
    try:
        _seal(job)
    except BaseException as error:
        _unseal_and_raise([job], error)
    if not _send([job]):
        raise _NotKept
    events.enqueued(job)


def _send(jobs: Jobs) -> Jobs:
    try:
        return sending.send(jobs)
    except BaseException as error:
        _unseal_and_raise(jobs, error)


def _seal(job: "ApplicationJob") -> payloads.Payload:
    """Serialize the job as the callbacks left it. Later changes to it do not travel."""
    signature.check_arguments(job)
    job.enqueued_at = clock.now()
    if job._wait is not None:
        job.scheduled_at = job.enqueued_at + job._wait
    payload = job._payload = serializing.build(job)
    if parent := running_job.get():
        payload[payloads.ENQUEUED_BY] = {"job_class": parent.job_name, "job_id": parent.job_id}
    job.queue_name, job.priority = payload["queue_name"], payload["priority"]
    for control in job._flow_controls:
        control.mark(job)
    if block := hooks.enclosing.get():
        block.mark(job)
    return payload


def _unseal_and_raise(jobs: Jobs, error: BaseException) -> NoReturn:
    """A job that was not sent may be enqueued again."""
    for job in jobs:
        job._payload = job.enqueued_at = None
    if isinstance(error, SynchronousOnlyOperation):
        raise SynchronousOnlyOperation(
            "Jobs cannot be enqueued this way from async code. Use await Job.aperform_later()."
        ) from error
    if isinstance(error, db.DatabaseError) and _MISSING_TABLE.search(str(error)):
        raise type(error)(f"{conf.advice_to_migrate()}. ({error})") from error
    raise error
