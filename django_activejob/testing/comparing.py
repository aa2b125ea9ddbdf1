"""Compare a recorded job's arguments with a test's, even when a record has been deleted since."""
from itertools import zip_longest
from typing import Any, Iterator, Mapping, Sequence

from django_activejob.arguments import wire
from django_activejob.arguments.decoding import decode, split_keywords
from django_activejob.arguments.encoding import Encoder
from django_activejob.arguments.masking import entries_of
from django_activejob.arguments.preview import Previewer, as_text
from django_activejob.core import payloads
from django_activejob.core.job import ApplicationJob
from django_activejob.errors import DeserializationError, SerializationError
from django_activejob.text import shorten

LONGEST_VALUE_SHOWN = 300

_NOTHING: Any = object()


def differences_in_args(expected: Sequence[Any], job: ApplicationJob) -> Iterator[str]:
    pairs = zip_longest(expected, _encoded_arguments(job)[0], fillvalue=_NOTHING)
    for place, (value, encoded) in enumerate(pairs):
        yield from _differences(f"args[{place}]", value, encoded)


def differences_in_kwargs(expected: Mapping[str, Any], job: ApplicationJob) -> Iterator[str]:
    found = _encoded_arguments(job)[1]
    for name in {**expected, **found}:
        value, encoded = expected.get(name, _NOTHING), found.get(name, _NOTHING)
        yield from _differences(f"kwargs[{name!r}]", value, encoded)


def call_of(job: ApplicationJob) -> str:
    args, kwargs = _encoded_arguments(job)
    keywords = (f"{name}={_found(encoded)}" for name, encoded in kwargs.items())
    return f"{job.job_name}({', '.join([*map(_found, args), *keywords])})"


def _encoded_arguments(job: ApplicationJob) -> tuple[list[Any], dict[str, Any]]:
    positional, keywords = split_keywords(payloads.of(job)["arguments"])
    return positional, {decode(name): encoded for name, encoded in entries_of(keywords or {})}


def _differences(label: str, value: Any, encoded: Any) -> Iterator[str]:
    if value is _NOTHING or encoded is _NOTHING or not _is_alike(value, encoded):
        yield f"{label}: expected {_shown(value)}, found {_found(encoded)}"


def _is_alike(value: Any, encoded: Any) -> bool:
    """The encoded form needs no query. The loaded one serves matchers such as ``mock.ANY``."""
    try:
        if wire.dumps(Encoder("").encode(value, "")) == wire.dumps(encoded):
            return True
    except SerializationError:
        pass
    return bool(value == _loaded(encoded))


def _found(encoded: Any) -> str:
    return _shown(encoded if encoded is _NOTHING else _loaded(encoded))


def _shown(value: Any) -> str:
    return "nothing" if value is _NOTHING else shorten(repr(value), LONGEST_VALUE_SHOWN)


def _loaded(encoded: Any) -> Any:
    try:
        return decode(encoded)
    except DeserializationError:
        return _Gone(encoded)


class _Gone:
    def __init__(self, encoded: Any) -> None:
        self._preview = Previewer(values=30, characters=100).preview(encoded)

    def __repr__(self) -> str:
        return f"<no longer loads: {as_text(self._preview)}>"
