"""Check a payload that was delivered, and make a job of it."""
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from django_activejob.arguments import wire
from django_activejob.arguments.decoding import decode, split_keywords
from django_activejob.arguments.masking import entries_of, text_of
from django_activejob.core import ids, locale, payloads, registry, signature
from django_activejob.core.payloads import FOREIGN_ENTRY, HAS_RECORD, MARKS, Payload
from django_activejob.core.queues import PRIORITIES
from django_activejob.errors import ActiveJobError, MalformedJob, UnreadableJob

if TYPE_CHECKING:
    from django_activejob.core.job import ApplicationJob

J = TypeVar("J", bound="ApplicationJob")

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
        job.enqueued_at = payloads.read_time(payload.get("enqueued_at"))
        job.scheduled_at = payloads.read_time(payload.get("scheduled_at"))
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
    args = _decode(job, encoded := payloads.of(job)["arguments"])
    kwargs = {} if split_keywords(encoded)[1] is None else args.pop()
    loaded = vars(job)
    return loaded.setdefault("args", tuple(args)), loaded.setdefault("kwargs", kwargs)


def load_metadata(job: "ApplicationJob") -> dict[str, Any]:
    return _decode(job, payloads.of(job)["metadata"])


def _decode(job: "ApplicationJob", data: Any) -> Any:
    try:
        return decode(data)
    except ActiveJobError as error:
        # A callback may swallow or wrap the error, and the run must still know of it.
        job._load_error = error
        raise
