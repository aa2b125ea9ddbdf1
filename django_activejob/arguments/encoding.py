"""Turn values into JSON-ready data."""
import math
from typing import Any, Iterable

from django.db.models import Manager, Model, QuerySet
from django.http import HttpRequest
from django.utils.datastructures import MultiValueDict
from django.utils.functional import LazyObject, Promise, empty
from django.utils.safestring import SafeString

from django_activejob.arguments import wire
from django_activejob.arguments.global_id import uri_of
from django_activejob.arguments.scalars import Symbol
from django_activejob.arguments.serializer import (
    ArgumentSerializer,
    BuiltinSerializer,
    Unsupported,
    serializer_for,
)
from django_activejob.errors import SerializationError
from django_activejob.text import class_path, quoted, shorten

_LARGEST_PLAIN_INTEGER_BITS = 2000  # Under the 640 digits that Python converts on any setting.
_GREATEST_UNDERESTIMATE = 32  # How much longer the JSON can be than the size counted so far.
_MEASURED_FROM = wire.MAX_BYTES // _GREATEST_UNDERESTIMATE
_TOO_LARGE = (
    f"takes the job past the limit of {wire.MAX_BYTES:,} bytes. "
    "Store the data in a model or a file, and pass a reference to it."
)


class Encoder:
    """Encodes the values of one job, which share one limit of size."""

    def __init__(self, job_name: str) -> None:
        self.job_name = job_name
        self._size = 0
        self._unmeasured: list[Any] = []
        self._measured = 0

    def encode(self, value: Any, label: str) -> Any:
        """``label`` names the value in errors: "argument order", say."""
        try:
            encoded = self._encode(value, 0)
            self._unmeasured.append(encoded)
            if self._size > _MEASURED_FROM:
                self._measure()
        except Unsupported as error:
            place = label + shorten(error.path, 80)
            raise SerializationError(f"{self.job_name}: {place} {error}") from error.__cause__
        return encoded

    def encode_keywords(self, keywords: dict[str, Any]) -> dict[str, Any]:
        encoded = {name: self.encode(value, f"argument {name}") for name, value in keywords.items()}
        if all(map(wire.is_plain_key, keywords)):
            return {**encoded, wire.KEYWORDS: list(keywords)}
        pairs = [[self.encode(name, "a keyword"), value] for name, value in encoded.items()]
        return {wire.SERIALIZED: wire.DICT, "pairs": pairs, wire.KEYWORDS: []}

    def _measure(self) -> None:
        """The running count is cheap but low, so write out the JSON once it might matter."""
        self._measured += len(wire.dumps(self._unmeasured)) - 1
        self._unmeasured.clear()
        if self._measured > wire.MAX_BYTES:
            raise Unsupported(_TOO_LARGE)

    def _encode(self, value: Any, depth: int) -> Any:
        cls: Any = type(value)
        self._size += len(value) + 2 if cls is str else 2
        if self._size > wire.MAX_BYTES or cls is bytes and len(value) > wire.MAX_BYTES:
            raise Unsupported(_TOO_LARGE)
        if cls is str and wire.is_plain_text(value) or value is None or cls is bool:
            return value
        if cls is int and value.bit_length() <= _LARGEST_PLAIN_INTEGER_BITS:
            self._size += value.bit_length() // 4
            return value
        if cls is float and math.isfinite(value):
            return value
        if cls is list:
            return self._items(value, depth)
        if cls is dict:
            return self._dict(value, depth)
        if cls in wire.COLLECTIONS:
            return {wire.SERIALIZED: wire.COLLECTIONS[cls], "items": self._items(value, depth)}
        if serializer := serializer_for(cls):
            return self._serialized(serializer, value, depth)
        if issubclass(cls, Model):
            return {wire.GLOBAL_ID: self._encode(uri_of(value), depth)}
        return self._encode(_stand_in_for(value), depth)

    def _items(self, values: Iterable[Any], depth: int) -> list[Any]:
        depth = _deeper(depth)
        encoded: list[Any] = []
        try:
            for value in values:
                encoded.append(self._encode(value, depth))
        except Unsupported as error:
            error.path = f"[{len(encoded)}]{error.path}"
            raise
        return encoded

    def _values(self, mapping: dict[Any, Any], depth: int) -> dict[Any, Any]:
        encoded = {}
        try:
            for key, value in mapping.items():
                self._size += len(key) if type(key) is str else 0
                encoded[key] = self._encode(value, depth)
        except Unsupported as error:
            error.path = f"[{quoted(key)}]{error.path}"
            raise
        return encoded

    def _dict(self, mapping: dict[Any, Any], depth: int) -> dict[str, Any]:
        depth = _deeper(depth)
        encoded = self._values(mapping, depth)
        if all(map(wire.is_plain_key, mapping)):
            encoded[wire.SYMBOL_KEYS] = []
            return encoded
        if all(wire.is_plain_key(str(key) if type(key) is Symbol else key) for key in mapping):
            symbols = [str(key) for key in mapping if type(key) is Symbol]
            return {**{str(key): each for key, each in encoded.items()}, wire.SYMBOL_KEYS: symbols}
        pairs = [[self._encode(key, depth), value] for key, value in encoded.items()]
        return {wire.SERIALIZED: wire.DICT, "pairs": pairs}

    def _serialized(self, serializer: ArgumentSerializer, value: Any, depth: int) -> dict[str, Any]:
        try:
            data = serializer.serialize(value)
        except Unsupported:
            raise
        except Exception as error:
            reason = f"made {serializer.name}.serialize() raise {class_path(type(error))}."
            raise Unsupported(reason) from error
        self._size += len(serializer.name)
        if not isinstance(serializer, BuiltinSerializer):
            if type(data) is not dict or not all(map(wire.is_plain_key, data)):
                data = {wire.VALUE: data}
            if not serializer.name.startswith((type(serializer).__module__, wire.PYTHON)):
                data = {**data, wire.MODULE: type(serializer).__module__}
        return {wire.SERIALIZED: serializer.name, **self._values(data, _deeper(depth))}


def _deeper(depth: int) -> int:
    if depth >= wire.MAX_DEPTH:
        raise Unsupported(
            f"contains itself, or is nested more than {wire.MAX_DEPTH} levels deep. Flatten it."
        )
    return depth + 1


def _stand_in_for(value: Any) -> Any:
    """What a lazy value, a safe string or a dict subclass stands for."""
    cls = type(value)
    if issubclass(cls, LazyObject):
        if value._wrapped is empty:
            value._setup()
        return value._wrapped
    if issubclass(cls, SafeString):
        return str.__str__(value)
    if issubclass(cls, Promise) and hasattr(cls, "_proxy____cast"):
        return value._proxy____cast()  # As a model field does. Not every lazy() gives text.
    if issubclass(cls, dict) and not issubclass(cls, MultiValueDict):
        return dict(value.items())
    raise Unsupported(f"is of type {class_path(cls)}, which cannot travel in a job. {_fix(value)}")


def _fix(value: Any) -> str:
    if isinstance(value, (QuerySet, Manager)):  # type: ignore[misc]
        return "Pass list(queryset), or what the job needs to run the query itself."
    if isinstance(value, MultiValueDict):
        return "Pass value.dict() for each key's last value, or dict(value.lists()) for all."
    if isinstance(value, HttpRequest):
        return "Pass what the job needs of it, such as request.user."
    if isinstance(value, type):
        return f"Of classes, only models can. Pass a name that stands for {value.__name__}."
    if hasattr(type(value), "read"):  # Asking a FieldFile itself would open it.
        return "Save the file, and pass its name or the model instance that holds it."
    if getattr(value, "is_anonymous", None) is True:
        return "Pass None when nobody is logged in."
    if isinstance(value, Iterable) and not isinstance(value, str):
        return "Convert it to a list, dict or bytes, or define an ArgumentSerializer for it."
    return "Pass plain values instead, or define an ArgumentSerializer for it."
