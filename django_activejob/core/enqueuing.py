"""Check jobs, run their enqueue callbacks and hand them to their adapters."""
import uuid
from contextlib import contextmanager, suppress
from itertools import islice
from typing import TYPE_CHECKING, Any, Iterable, Iterator, Sequence, TypeVar

from django.core.exceptions import SynchronousOnlyOperation

from django_activejob.core import clock, events, payloads, registry, sending, signature
from django_activejob.core.adapter_lookup import get_adapter
from django_activejob.core.callbacks import Passage
from django_activejob.errors import Abort, EnqueueError

if TYPE_CHECKING:
    from django_activejob.core.job import ApplicationJob

J = TypeVar("J", bound="ApplicationJob")

JOBS_PER_BATCH = 1000


def enqueue(job: J) -> J | None:
    _check(job)
    return job if _passes_before_callbacks(job) and _enqueue_alone(job) else None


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
    while batch := list(islice(remaining, JOBS_PER_BATCH)):
        count += _enqueue_batch(batch)
    return count


def _enqueue_batch(jobs: Sequence["ApplicationJob"]) -> int:
    for job in jobs:
        _check(job)
    if len(set(map(id, jobs))) < len(jobs):
        raise EnqueueError("perform_all_later() got one job twice. Build a new one for each run.")
    by_adapter: dict[int, list["ApplicationJob"]] = {}
    enclosed = []  # An around callback must enclose the sending, so these go one at a time.
    with _unsealed_on_error(jobs):
        for job in jobs:
            if not _passes_before_callbacks(job):
                continue
            if job._callbacks.enqueue.around:
                payloads.build(job)  # Only to find its mistakes before anything is sent.
                enclosed.append(job)
            else:
                by_adapter.setdefault(id(get_adapter(type(job))), []).append(_seal(job))
    for batch in by_adapter.values():
        with _unsealed_on_error(batch):
            sending.send(batch)
    together = [job for batch in by_adapter.values() for job in batch]
    for job in together:
        events.enqueued(job)
        with suppress(Abort):
            job._callbacks.enqueue.run_after(job)
    return len(together) + sum(map(_enqueue_alone, enclosed))


def _passes_before_callbacks(job: "ApplicationJob") -> bool:
    try:
        job._callbacks.enqueue.run_before(job)
    except Abort as abort:
        events.not_enqueued(job, abort)
        return False
    return True


def _enqueue_alone(job: "ApplicationJob") -> bool:
    passage = job._callbacks.enqueue.run_rest(job, _send_one, Passage())
    if not passage.completed:
        events.not_enqueued(job, passage.abort)
    return passage.completed


def _send_one(job: "ApplicationJob") -> None:
    with _unsealed_on_error([job]):
        sending.send([_seal(job)])
    events.enqueued(job)


def _check(job: "ApplicationJob") -> None:
    """Refuse what could not run, and settle the queue and priority for callbacks to see."""
    if isinstance(job, type) or not hasattr(job, "_callbacks"):
        raise EnqueueError(
            f"perform_all_later() takes job instances, such as SendReceipt(order), "
            f"but got {'a class' if isinstance(job, type) else f'a {type(job).__name__}'}."
        )
    cls: Any = type(job)
    if job._is_under_way:
        raise EnqueueError(
            f"{job!r} was enqueued already. Call perform_later() for a new job, "
            "or self.retry_job() to run this one again."
        )
    signature.check_arguments(job)
    registry.require_own_name(cls)
    if not getattr(get_adapter(cls), "runs_in_caller", False):
        registry.require_findable(cls)
    job.queue_name = payloads.queue_name_of(job)
    job.priority = payloads.priority_of(job)
    if job._is_argument:  # Each job that it was passed to may enqueue it.
        job.job_id = str(uuid.uuid4())


def _seal(job: J) -> J:
    """Serialize the job as the callbacks left it. Later changes to it do not travel."""
    signature.check_arguments(job)
    job.enqueued_at = clock.now()
    if job._wait is not None:
        job.scheduled_at = job.enqueued_at + job._wait
    job._payload = payloads.build(job)
    job.queue_name, job.priority = job._payload["queue_name"], job._payload["priority"]
    return job


@contextmanager
def _unsealed_on_error(jobs: Iterable["ApplicationJob"]) -> Iterator[None]:
    """A job that was not sent may be enqueued again."""
    try:
        yield
    except BaseException as error:
        for job in jobs:
            job._payload = job.enqueued_at = None
        if isinstance(error, SynchronousOnlyOperation):
            raise SynchronousOnlyOperation(
                "Jobs cannot be enqueued this way from async code. Use await Job.aperform_later()."
            ) from error
        raise
