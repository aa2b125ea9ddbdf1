"""What makes jobs alike for flow control. A key is a digest, so it shows nothing of an argument."""
import hashlib
import inspect
import json
from functools import lru_cache
from typing import Any, Callable

from django_activejob.arguments import wire
from django_activejob.arguments.encoding import Encoder
from django_activejob.core import payloads, signature
from django_activejob.core.calling import call
from django_activejob.core.job import ApplicationJob
from django_activejob.errors import EnqueueError, InvalidOption
from django_activejob.text import quoted

# A key begins with its kind. A job takes its limits in the order of their keys, so that no two
# jobs can wait for each other.
CONCURRENCY, THROTTLE = "c", "t"
DEBOUNCE, UNTIL_STARTED, UNTIL_FINISHED = "d", "u", "f"
BATCH, SCHEDULE = "b", "s"
LIMITS = CONCURRENCY + THROTTLE
TWINS = DEBOUNCE + UNTIL_STARTED + UNTIL_FINISHED

# In a job's marks: each of its keys, with a tie's bound.
KEYS = "keys"

KeyFunction = Callable[..., object]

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


def checked_key_function(owner: str, key: Any) -> KeyFunction | None:
    if key is None or callable(key):
        return key
    raise InvalidOption(
        f"{owner}: key must be a function of perform's arguments, such as "
        f"lambda account: account, not {quoted(key)}."
    )


def require_fit(key: KeyFunction | None, cls: Any) -> None:
    if key and (perform := signature.signature_of(cls)):
        parameters = perform.parameters.values()
        if not any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in parameters):
            stand_ins = perform.bind_partial()
            stand_ins.arguments.update(dict.fromkeys(perform.parameters))
            _arguments_for(key, stand_ins, cls.job_name)


def value_of(key: KeyFunction, job: ApplicationJob) -> object:
    bound = _bound_arguments(job)
    bound.apply_defaults()
    args, kwargs = _arguments_for(key, bound, job.job_name)
    return call(key, *args, **kwargs)


def arguments_of(job: ApplicationJob) -> dict[str, Any]:
    """By name, and without those that only repeat a default."""
    bound = _bound_arguments(job)
    return {
        name: value
        for name, value in bound.arguments.items()
        if type(default := bound.signature.parameters[name].default) is not type(value)
        or default != value
    }


def _bound_arguments(job: ApplicationJob) -> inspect.BoundArguments:
    cls: Any = type(job)
    perform = _signature_of(cls, getattr(cls, "perform", None))
    return perform.bind(*job.args, **job.kwargs)


@lru_cache(maxsize=1024)
def _signature_of(cls: type, perform: object) -> inspect.Signature:
    """``perform`` is only part of the cache's key: tests replace it."""
    return signature.signature_of(cls) or inspect.signature(lambda *args, **kwargs: None)


@lru_cache(maxsize=1024)
def _parameters_of(key: KeyFunction) -> tuple[inspect.Parameter, ...]:
    try:
        return tuple(inspect.signature(key).parameters.values())
    except ValueError:  # Such as str, or attrgetter("pk").
        return _parameters_of(lambda first, /: None)


def _arguments_for(
    key: KeyFunction, bound: inspect.BoundArguments, job_name: str
) -> tuple[list[Any], dict[str, Any]]:
    """It gets only what it asks for: by name where perform has that name, and else by position."""
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    by_name = {**bound.arguments, **bound.kwargs}
    for place, wanted in enumerate(_parameters_of(key)):
        is_positional = wanted.kind <= wanted.POSITIONAL_OR_KEYWORD
        if wanted.kind is wanted.VAR_POSITIONAL:
            args += bound.args[place:]
        elif wanted.kind is wanted.VAR_KEYWORD:
            taken = {each.name for each in _parameters_of(key)[:place]}
            kwargs |= {name: value for name, value in bound.kwargs.items() if name not in taken}
        else:
            in_its_place = bound.args[place : place + is_positional] or [wanted.default]
            if (value := by_name.get(wanted.name, in_its_place[0])) is wanted.empty:
                raise InvalidOption(
                    f"{job_name}: its key takes {wanted.name}, which perform does not get. Let it "
                    f"take some of ({', '.join(bound.signature.parameters)}), without self."
                )
            args.append(value) if is_positional else kwargs.update({wanted.name: value})
    return args, kwargs


def _in_order(data: Any) -> Any:
    if type(data) is list:
        return list(map(_in_order, data))
    if type(data) is not dict:
        return data
    inner = {name: _in_order(value) for name, value in data.items()}
    for name in ("items", "pairs") if data.get(wire.SERIALIZED) in _UNORDERED else ():
        inner[name] = sorted(map(_dumps, inner.get(name, ())))
    return inner
