"""A job class's ``sidekiq_options``, which speak to Ruby workers."""
from typing import Any, Callable, Mapping

from django_activejob.arguments import wire
from django_activejob.errors import InvalidOption
from django_activejob.text import quoted

# A Ruby worker then adds no retries, and keeps the failure.
_DEFAULTS = {"retry": 0}
_merged: dict[type, Mapping[str, Any]] = {}
_RESERVED = ("args", "at", "class", "created_at", "enqueued_at", "jid", "queue", "wrapped")


def _is_flag_or_count(value: object) -> bool:
    return isinstance(value, int) and value >= 0


def _is_list_of_texts(value: object) -> bool:
    return isinstance(value, (list, tuple)) and all(isinstance(each, str) for each in value)


_KNOWN: dict[str, tuple[Callable[[Any], bool], str]] = {
    "retry": (_is_flag_or_count, "True, False or a number of retries"),
    "backtrace": (_is_flag_or_count, "True, False or a number of lines"),
    "dead": (lambda value: isinstance(value, bool), "True or False"),
    "tags": (_is_list_of_texts, "a list of strings"),
}


def options_of(cls: Any) -> Mapping[str, Any]:
    """Merged with its parents'. Keys that Sidekiq does not know are for its middleware."""
    if cls not in _merged:
        _merged[cls] = _merge(cls)
    return _merged[cls]


def _merge(cls: Any) -> Mapping[str, Any]:
    options: dict[str, Any] = dict(_DEFAULTS)
    try:
        for each in reversed(cls.__mro__):
            options.update(_checked(vars(each).get("sidekiq_options", {})))
    except ValueError as error:
        raise InvalidOption(f"{cls.job_name}: sidekiq_options {error}") from None
    return options


def _checked(options: object) -> Mapping[str, Any]:
    if not isinstance(options, Mapping):
        raise ValueError(f"must be a dict, such as {{'retry': False}}, not {quoted(options)}.")
    for key, value in options.items():
        if key in _RESERVED:
            fix = "Use queue_name." if key == "queue" else "Remove it."
            raise ValueError(f"has {key!r}, which the adapter sets. {fix}")
        if key in _KNOWN and not _KNOWN[key][0](value):
            raise ValueError(f"has {quoted(value)} for {key!r}. Give {_KNOWN[key][1]}.")
    try:
        wire.dumps(dict(options))
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"must hold only what JSON can: {error}.") from None
    return options
