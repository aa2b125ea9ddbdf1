"""What makes jobs alike for flow control. A key is a digest, so it shows nothing of an argument."""
import hashlib
import json
from typing import Any

from django_activejob.arguments import wire
from django_activejob.arguments.encoding import Encoder
from django_activejob.core import payloads
from django_activejob.core.job import ApplicationJob
from django_activejob.errors import EnqueueError

# A key begins with its kind. A job takes its limits in the order of their keys, so that no two
# jobs can wait for each other.
CONCURRENCY, THROTTLE = "c", "t"
DEBOUNCE, UNTIL_STARTED, UNTIL_FINISHED = "d", "u", "f"
BATCH, SCHEDULE = "b", "s"
LIMITS = CONCURRENCY + THROTTLE
TWINS = DEBOUNCE + UNTIL_STARTED + UNTIL_FINISHED

# In a job's marks: each of its keys, with a tie's bound.
KEYS = "keys"

_UNORDERED = (wire.COLLECTIONS[set], wire.COLLECTIONS[frozenset], wire.DICT)
_dumps = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def add_key(job: ApplicationJob, key: str, bound: float = 0) -> None:
    if not hasattr(job, "perform"):
        raise EnqueueError(
            f"{job.job_name} has no perform method, and no other program says when a job has "
            "ended. So it cannot be limited, throttled, unique, debounced or in a batch."
        )
    payloads.marks_of(job).setdefault(KEYS, {})[key] = bound


def keys_in(payload: payloads.Payload) -> dict[str, float]:
    return (payload.get(payloads.MARKS) or {}).get(KEYS, {})


def digest(value: object, owner: str = "") -> str:
    """32 digits, which are the same for values that differ only in a dict's or a set's order."""
    text = _dumps(_in_order(Encoder(owner).encode(value, "its key")))
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def _in_order(data: Any) -> Any:
    if type(data) is list:
        return list(map(_in_order, data))
    if type(data) is not dict:
        return data
    inner = {name: _in_order(value) for name, value in data.items()}
    for name in ("items", "pairs") if data.get(wire.SERIALIZED) in _UNORDERED else ():
        inner[name] = sorted(map(_dumps, inner.get(name, ())))
    return inner
