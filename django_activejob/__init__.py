"""Background jobs for Django, in the manner of Rails' ActiveJob."""
from django_activejob.arguments.scalars import Symbol
from django_activejob.arguments.serializer import ArgumentSerializer
from django_activejob.core.callbacks import (
    after_discard,
    after_enqueue,
    after_perform,
    around_enqueue,
    around_perform,
    before_enqueue,
    before_perform,
)
from django_activejob.core.enqueuing import perform_all_later
from django_activejob.core.job import ApplicationJob
from django_activejob.core.rules import discard_on, rescue_from, retry_on
from django_activejob.core.waits import parse_retry_after
from django_activejob.errors import (
    Abort,
    ActiveJobError,
    DeserializationError,
    EnqueueError,
    InvalidArguments,
    InvalidOption,
    InvalidStep,
    JobCancelled,
    JobTimeout,
    RecordNotFound,
    SerializationError,
    UnreadableJob,
    WorkerCrashed,
)
from django_activejob.flow.batches.batch import Batch
from django_activejob.flow.limits import limit_concurrency, throttle
from django_activejob.flow.schedules.recurring import recurring
from django_activejob.flow.uniqueness import debounce, unique

__all__ = [
    "Abort",
    "ActiveJobError",
    "ApplicationJob",
    "ArgumentSerializer",
    "Batch",
    "DeserializationError",
    "EnqueueError",
    "InvalidArguments",
    "InvalidOption",
    "InvalidStep",
    "JobCancelled",
    "JobTimeout",
    "RecordNotFound",
    "SerializationError",
    "Symbol",
    "UnreadableJob",
    "WorkerCrashed",
    "after_discard",
    "after_enqueue",
    "after_perform",
    "around_enqueue",
    "around_perform",
    "before_enqueue",
    "before_perform",
    "debounce",
    "discard_on",
    "limit_concurrency",
    "parse_retry_after",
    "perform_all_later",
    "recurring",
    "rescue_from",
    "retry_on",
    "throttle",
    "unique",
]
