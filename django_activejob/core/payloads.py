"""A job as the hash that ActiveJob puts on the wire, and back."""
import secrets
from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from django_activejob import conf
from django_activejob.arguments import wire
from django_activejob.arguments.decoding import decode, split_keywords
from django_activejob.arguments.encoding import Encoder
from django_activejob.arguments.masking import entries_of, text_of
from django_activejob.arguments.times import parse_datetime
from django_activejob.core import clock, ids, locale, registry, signature
from django_activejob.core.options import checked, checked_metadata
from django_activejob.core.queues import (
    PRIORITIES,
    checked_priority,
    checked_queue_name,
    with_prefix,
)
from django_activejob.errors import ActiveJobError, EnqueueError, MalformedJob, UnreadableJob
from django_activejob.text import class_path

if TYPE_CHECKING:
    from django_activejob.core.job import ApplicationJob

J = TypeVar("J", bound="ApplicationJob")
Payload = dict[str, Any]

# In the payload of a job that a broker has, while its row waits for its end.
HAS_RECORD = "has_record"
# In a payload that stands for what was on a Sidekiq queue, and is no job of this project's.
FOREIGN_ENTRY = "foreign_entry"
# In one that stands for a damaged payload.
RAW_TEXT = "raw_text"
# In that of a job which another has enqueued.
ENQUEUED_BY = "enqueued_by"
# In that of a job under flow control: a dict of what its controls have written.
MARKS = "flow"
# In that of a job which runs in its caller, and has no row to keep this.
CHECKPOINT = "checkpoint"

_EXECUTIONS = range(2**30 + 1)  # It leaves room to count more.
_INTEGER_FIELDS = (("priority", PRIORITIES), ("executions", _EXECUTIONS), (HAS_RECORD, PRIORITIES))
_FIELD_TYPES = {
    "job_class": str,
    "job_module": str,
    "job_id": str,
    "queue_name": str,
    "priority": int,
    "arguments": list,
    "executions": int,
    "exception_executions": dict,
    "locale": str,
    "timezone": str,
    "enqueued_at": str,
    "scheduled_at": str,
    "metadata": dict,
    "unreadable_since": str,
    HAS_RECORD: int,
    FOREIGN_ENTRY: str,
    MARKS: dict,
}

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
        "enqueued_at": job.enqueued_at and write_time(job.enqueued_at),
        "scheduled_at": job.scheduled_at and write_time(job.scheduled_at),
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
    if "metadata" in vars(job) and (job.metadata or "metadata" in of(job)):
        of(job)["metadata"] = encode_metadata(job, Encoder(job.job_name))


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


def of(job: "ApplicationJob") -> Payload:
    """The payload of a job that has been enqueued or received."""
    if job._payload is None:  # Only a job that was never given its arguments asks for them here.
        raise EnqueueError(f"{job.job_name}.__init__ must call super().__init__(*args, **kwargs).")
    return job._payload


def marks_of(job: "ApplicationJob") -> dict[str, Any]:
    payload = of(job)
    payload[MARKS] = payload.get(MARKS) or {}
    return payload[MARKS]


def write(job: "ApplicationJob") -> Payload:
    return {**(job._payload or build(job)), "provider_job_id": job.provider_job_id}


def write_time(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


def mark_as_having_a_record(payload: Payload) -> None:
    """The value tells this message from any other that was sent for the same row."""
    payload[HAS_RECORD] = secrets.randbits(30) + 1


def parse(data: object) -> Payload:
    """Check the shape of what was delivered, and fill in what a sender may leave out."""
    try:
        text = data.decode() if isinstance(data, bytes) else data
        fields = wire.loads(text) if isinstance(text, str) else text
    except (ValueError, RecursionError) as error:
        raise MalformedJob(f"The payload is not JSON: {error}") from None
    if not isinstance(fields, (dict, Mapping)) or not fields.get("job_class"):
        raise MalformedJob("The payload is not a job: it has no job_class.")
    _check_types(*map(type, map(fields.get, _FIELD_TYPES)))
    for name, allowed in _INTEGER_FIELDS:
        if (value := fields.get(name)) and value not in allowed:
            raise _invalid(name)
    payload = {**fields}
    payload["job_id"] = fields.get("job_id") or ids.new_id()
    payload["queue_name"] = fields.get("queue_name") or "default"
    payload["priority"] = fields.get("priority") or 0
    payload["arguments"] = fields.get("arguments") or []
    payload["executions"] = fields.get("executions") or 0
    payload["exception_executions"] = fields.get("exception_executions") or {}
    return payload


@lru_cache(maxsize=256)
def _check_types(*types: type) -> None:
    for (name, expected), found in zip(_FIELD_TYPES.items(), types):
        if found not in (expected, type(None)):
            raise _invalid(name)


def _invalid(name: str) -> MalformedJob:
    return MalformedJob(f"The payload is not a job: its {name} is not valid.")


def read(payload: Payload, cls: type["ApplicationJob"] | None = None) -> "ApplicationJob":
    """The job for a parsed payload. Raises UnreadableJob if this process's code cannot run it."""
    cls = cls or registry.find(payload["job_class"], payload.get("job_module"))
    locale.require_known_zone(payload)
    try:
        _mark_old_style_keywords(payload, cls)
        job = attach(payload, cls())
        job.enqueued_at = read_time(payload.get("enqueued_at"))
        job.scheduled_at = read_time(payload.get("scheduled_at"))
    except Exception as error:
        raise UnreadableJob(f"Building {cls.job_name} raised {error!r}.") from error
    return job


def as_delivered(job: "ApplicationJob") -> "ApplicationJob":
    """A copy that has been through JSON, as a worker would get it."""
    return read(parse(wire.dumps(job.serialize())), type(job))


def _mark_old_style_keywords(payload: Payload, cls: type["ApplicationJob"]) -> None:
    """Up to Rails 6.0.0, keywords and a last hash with symbols for keys look the same."""
    arguments = payload["arguments"]
    if not (arguments and type(last := arguments[-1]) is dict and last.get(wire.SYMBOL_KEYS)):
        return
    pairs = {key: value for key, value in last.items() if key != wire.SYMBOL_KEYS}
    is_from_old_rails = "enqueued_at" not in payload
    if all(key in last[wire.SYMBOL_KEYS] for key in pairs):
        if signature.calls_for_keywords(cls, len(arguments) - 1, pairs, is_from_old_rails):
            payload["arguments"] = [*arguments[:-1], {**pairs, wire.KEYWORDS: list(pairs)}]


def attach(payload: Payload, job: J) -> J:
    """Make a blank job stand for the payload."""
    job._payload = payload
    job.job_id = payload["job_id"]
    job.provider_job_id = payload.get("provider_job_id")
    job.queue_name = payload["queue_name"]
    job.priority = payload["priority"]
    job.executions = payload["executions"]
    del job.args, job.kwargs
    if payload.get("metadata"):
        del job.metadata
    return job


def read_time(text: str | None) -> datetime | None:
    return clock.to_utc(parse_datetime(text)) if text else None


def require_fitting_arguments(job: "ApplicationJob") -> None:
    """Compare a received job with this process's ``perform``, without loading anything."""
    if job._payload is None:
        return
    positional, keywords = split_keywords(job._payload["arguments"])
    names = tuple(text_of(key) or "" for key, _ in entries_of(keywords)) if keywords else ()
    try:
        signature.check_call(type(job), len(positional), names)
    except ActiveJobError as error:
        job._load_error = UnreadableJob(str(error))
        raise job._load_error from None


def load_arguments(job: "ApplicationJob") -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Decode ``args`` and ``kwargs`` together, so that their records share queries."""
    args = _decode(job, encoded := of(job)["arguments"])
    kwargs = {} if split_keywords(encoded)[1] is None else args.pop()
    loaded = vars(job)
    return loaded.setdefault("args", tuple(args)), loaded.setdefault("kwargs", kwargs)


def load_metadata(job: "ApplicationJob") -> dict[str, Any]:
    return _decode(job, of(job)["metadata"])


def _decode(job: "ApplicationJob", data: Any) -> Any:
    try:
        return decode(data)
    except ActiveJobError as error:
        # A callback may swallow or wrap the error, and the run must still know of it.
        job._load_error = error
        raise
