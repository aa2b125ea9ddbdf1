"""Write a job's payload."""
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from django_activejob import conf
from django_activejob.arguments.encoding import Encoder
from django_activejob.core import locale, payloads, signature
from django_activejob.core.options import checked, checked_metadata
from django_activejob.core.payloads import Payload
from django_activejob.core.queues import (
    PRIORITIES,
    checked_priority,
    checked_queue_name,
    with_prefix,
)
from django_activejob.text import class_path

if TYPE_CHECKING:
    from django_activejob.core.job import ApplicationJob

_class_path = lru_cache(maxsize=1024)(class_path)


def build(job: "ApplicationJob") -> Payload:
    """Serialize a new job, with the language and zone of this moment."""
    cls: Any = type(job)
    encoder = Encoder(job.job_name)
    arguments = list(map(encoder.encode, job.args, signature.labels(cls, len(job.args))))
    if job.kwargs:
        arguments.append(encoder.encode_keywords(job.kwargs))
    language, zone = locale.current()
    payload: Payload = {
        "job_class": job.job_name,
        "job_id": job.job_id,
        "provider_job_id": None,
        "queue_name": queue_name_of(job),
        "priority": priority_of(job),
        "arguments": arguments,
        "executions": job.executions,
        "exception_executions": {},
        "locale": language,
        "timezone": zone,
        "enqueued_at": job.enqueued_at and payloads.write_time(job.enqueued_at),
        "scheduled_at": job.scheduled_at and payloads.write_time(job.scheduled_at),
    }
    if job.metadata != {}:
        payload["metadata"] = encode_metadata(job, encoder)
    if job.job_name != _class_path(cls):
        payload["job_module"] = cls.__module__
    return payload


def encode_metadata(job: "ApplicationJob", encoder: Encoder) -> Any:
    metadata = checked(job.job_name, "metadata", checked_metadata, job.metadata)
    return encoder.encode(metadata, "metadata")


def refresh_metadata(job: "ApplicationJob") -> None:
    """Let what a run did to the metadata reach the next run."""
    if "metadata" in vars(job) and (job.metadata or "metadata" in payloads.of(job)):
        payloads.of(job)["metadata"] = encode_metadata(job, Encoder(job.job_name))


def settle_queue_and_priority(job: "ApplicationJob") -> None:
    """So that callbacks see the final values, where the class has methods."""
    job.queue_name, job.priority = queue_name_of(job), priority_of(job)


def queue_name_of(job: "ApplicationJob") -> str:
    name = job.queue_name() if callable(job.queue_name) else job.queue_name
    name = "default" if name is None else name
    if type(name) is not str:  # Only that is fit to be the key of a cache.
        name = checked(job.job_name, "queue_name", checked_queue_name, name)
    return _full_queue_name(job.job_name, name, conf.get("QUEUE_NAME_PREFIX"))


@lru_cache(maxsize=4096)
def _full_queue_name(job_name: str, name: str, prefix: str) -> str:
    """``prefix`` is only part of the cache's key."""
    return with_prefix(checked(job_name, "queue_name", checked_queue_name, name))


def priority_of(job: "ApplicationJob") -> int:
    priority = job.priority() if callable(job.priority) else job.priority
    if type(priority) is int and priority in PRIORITIES:
        return priority
    return checked(job.job_name, "priority", checked_priority, 0 if priority is None else priority)


def write(job: "ApplicationJob") -> Payload:
    return {**(job._payload or build(job)), "provider_job_id": job.provider_job_id}
