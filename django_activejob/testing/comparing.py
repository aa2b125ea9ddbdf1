"""Compare a recorded job's arguments with a test's, even when a record has been deleted since."""
from contextlib import suppress
from itertools import zip_longest
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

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


class Difference(NamedTuple):
    """It loads records only when it is put into words."""

    label: str
    expected: Any
    encoded: Any

    def __str__(self) -> str:
        return f"{self.label}: expected {_shown(self.expected)}, found {_found(self.encoded)}"


def differences_in_args(expected: Sequence[Any], job: ApplicationJob) -> Iterator[Difference]:
    pairs = zip_longest(expected, _encoded_arguments(job)[0], fillvalue=_NOTHING)
    for place, (value, encoded) in enumerate(pairs):
        yield from _differences(f"args[{place}]", value, encoded)


def differences_in_kwargs(expected: Mapping[str, Any], job: ApplicationJob) -> Iterator[Difference]:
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


def _differences(label: str, value: Any, encoded: Any) -> Iterator[Difference]:
    if value is _NOTHING or encoded is _NOTHING or not _is_alike(value, encoded):
        yield Difference(label, value, encoded)


def _is_alike(value: Any, encoded: Any) -> bool:
    """The encoded form needs no query. The loaded one serves matchers such as ``mock.ANY``."""
    with suppress(SerializationError):
        its_own = Encoder("").encode(value, "")
        if wire.dumps(its_own) == wire.dumps(encoded):
            return True
        if None not in (keys := (_key_in(its_own), _key_in(encoded))) and keys[0] != keys[1]:
            return False
    return bool(value == _loaded(encoded))


def _key_in(encoded: Any) -> str | None:
    """Of a record. Records with the same key may still be equal, as a proxy's is."""
    uri = encoded.get(wire.GLOBAL_ID) if type(encoded) is dict else None
    return uri and uri.partition("?")[0].rpartition("/")[2]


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
