"""The JSON around a job on a Sidekiq queue."""
import json
import re
import time
from contextlib import suppress
from datetime import datetime, timezone
from functools import lru_cache
from typing import Any

from django_activejob.adapters.monitoring.backlogs import LARGEST_OPENED, Waiting
from django_activejob.adapters.redis.queue import TOO_LARGE
from django_activejob.adapters.sidekiq import locales
from django_activejob.adapters.sidekiq.options import options_of
from django_activejob.arguments import wire
from django_activejob.core import deserializing, registry
from django_activejob.core.job import ApplicationJob
from django_activejob.core.payloads import FOREIGN_ENTRY, Payload
from django_activejob.core.receiving import UNKNOWN_CLASS
from django_activejob.errors import MalformedJob, UnreadableJob
from django_activejob.text import quoted, shorten

# Every version of Sidekiq runs the first. Version 8 writes the second.
WRAPPERS = ("ActiveJob::QueueAdapters::SidekiqAdapter::JobWrapper", "Sidekiq::ActiveJob::Wrapper")
# In a row, with a driver's quoting, this still fits MariaDB's packet.
LARGEST_STORED = wire.MAX_BYTES + 200_000
_DEEPEST = 4 * wire.MAX_DEPTH
_ENQUEUED_AT = re.compile(rb'"enqueued_at": ?(\d+\.?\d*)')

# Not wire.dumps, which refuses a NaN that another program has written.
_dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

_FIX = "Retrying it puts its text back on the queue, so first see that the right program serves it."


def write(job: ApplicationJob, is_due: bool) -> bytes:
    payload = job.serialize()
    if FOREIGN_ENTRY in payload:
        return payload[FOREIGN_ENTRY].encode(errors="surrogateescape")
    payload.update(locales.for_rails(payload), provider_job_id=None)
    cls: Any = type(job)
    opening, now = _opening(cls, job.job_name, payload["queue_name"]), f"{time.time():.6f}"
    times = f'"created_at":{now},"enqueued_at":{now}' if is_due else f'"created_at":{now}'
    return f'{opening}[{_dumps(payload)}],"jid":{_dumps(job.provider_job_id)},{times}}}'.encode()


@lru_cache(maxsize=1024)
def _opening(cls: type, job_name: str, queue: str) -> str:
    """The envelope up to the value of its args."""
    fields = {**options_of(cls), "queue": queue, "class": WRAPPERS[0], "wrapped": job_name}
    return f'{_dumps(fields)[:-1]},"args":'


def read(text: bytes, queue: str) -> Payload:
    """The job's payload or, for anything else, one that holds the entry's text and fails."""
    envelope = _parse(text)
    try:
        payload = _unwrap(envelope)
        if len(text) * 6 > LARGEST_STORED and len(_dumps(payload)) > LARGEST_STORED:
            raise MalformedJob("The job is too large.")
    except MalformedJob as error:
        return _foreign(text, queue, envelope, str(error))
    payload["queue_name"] = queue
    return payload


def due_now(text: bytes) -> tuple[str, bytes] | None:
    """The queue of a waiting entry, and the text to push there. None if it names no queue."""
    envelope = _parse(text)
    if not isinstance(queue := envelope.get("queue"), str) or not wire.is_plain_text(queue):
        return None
    return queue, _dumps({**envelope, "enqueued_at": time.time()}).encode()


def enqueued_at(text: bytes) -> datetime | None:
    """Without parsing all of it. The job's own time is text, and only the envelope's a number."""
    numbers = _ENQUEUED_AT.findall(text)
    return time_at(float(numbers[-1])) if numbers else None


def time_at(moment: float) -> datetime | None:
    """Sidekiq 8 writes whole milliseconds, and earlier versions write seconds."""
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(moment / 1000 if moment > 1e11 else moment, timezone.utc)
    return None


def waiting(text: bytes, queue: str | None, due_at: datetime | None) -> Waiting:
    if len(text) > LARGEST_OPENED:
        return Waiting(queue or "", len(text), due_at)
    queue = queue or str(_parse(text).get("queue", ""))
    return Waiting(queue, len(text), due_at, read(text, queue))


def _parse(text: bytes) -> dict[str, Any]:
    try:
        envelope = wire.loads(text.decode())
    except (ValueError, RecursionError):
        return {}
    may_be_deep = len(text) > 2 * _DEEPEST and text.count(b"[") + text.count(b"{") > _DEEPEST
    is_too_deep = may_be_deep and _is_deeper_than(_DEEPEST, envelope)
    return envelope if type(envelope) is dict and not is_too_deep else {}


def _is_deeper_than(depth: int, data: Any) -> bool:
    """What only just parses here could overflow the stack when it is written again."""
    level = [data]
    for _ in range(depth):
        inner = (each.values() if type(each) is dict else each for each in level)
        level = [item for items in inner for item in items if type(item) in (dict, list)]
        if not level:
            return False
    return True


def _unwrap(envelope: dict[str, Any]) -> Payload:
    if not envelope:
        raise MalformedJob("The entry is no JSON object, or is nested too deeply.")
    if envelope.get("class") not in WRAPPERS:
        raise MalformedJob(f"The entry's class, {quoted(envelope.get('class'))}, is no ActiveJob.")
    arguments = envelope.get("args")
    if not (type(arguments) is list and arguments and type(arguments[0]) is dict):
        raise MalformedJob("The entry's args hold no job.")
    payload = deserializing.parse(locales.restored(arguments[0]))
    if FOREIGN_ENTRY in payload or TOO_LARGE in payload:
        raise MalformedJob("The entry's job has a key that is reserved.")
    _require_that_it_may_be_ours(payload)
    payload["provider_job_id"] = envelope.get("jid")
    return payload


def _require_that_it_may_be_ours(payload: Payload) -> None:
    """A class that Python has enqueued may be one that a deploy is about to bring."""
    name = payload["job_class"]
    if "." in name:
        return
    try:
        if not hasattr(registry.find(name, payload.get("job_module")), "perform"):
            raise MalformedJob(f"{quoted(name)} has no perform method here.")
    except UnreadableJob as error:
        if not payload.get("job_module"):
            raise MalformedJob(str(error)) from None


def _foreign(text: bytes, queue: str, envelope: dict[str, Any], reason: str) -> Payload:
    name = envelope.get("wrapped") or envelope.get("class")
    name = shorten(name, registry.LONGEST_JOB_NAME) if name and type(name) is str else UNKNOWN_CLASS
    fields = {"job_class": name, "queue_name": queue, "reason": f"{reason} {_FIX}"}
    decoded = text.decode(errors="surrogateescape")
    if len(_dumps(decoded)) > LARGEST_STORED:
        reason = f"The entry has {len(text):,} bytes, so it went to Sidekiq's dead set."
        return deserializing.parse({**fields, FOREIGN_ENTRY: "", TOO_LARGE: True, "reason": reason})
    return deserializing.parse({**fields, FOREIGN_ENTRY: decoded})
