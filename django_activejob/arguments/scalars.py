"""Single values that JSON has no exact form for."""
import builtins
import pathlib
from base64 import b64decode, b64encode
from decimal import Decimal
from typing import Any
from uuid import UUID

from django_activejob.arguments.serializer import BuiltinSerializer
from django_activejob.arguments.wire import PYTHON, RAILS


class AsText(BuiltinSerializer, abstract=True):
    """For a type that can be rebuilt from its ``str``."""

    def serialize(self, value: Any) -> dict[str, Any]:
        return {"value": str(value)}

    def deserialize(self, data: dict[str, Any]) -> Any:
        return self.type(data["value"])


class DecimalSerializer(AsText):
    type = Decimal
    name = RAILS + "BigDecimalSerializer"


class UUIDSerializer(AsText):
    type = UUID
    name = PYTHON + "UUID"


class NonFiniteFloatSerializer(AsText):
    type = float
    name = PYTHON + "Float"


class Symbol(str):
    """Text that Ruby reads as a symbol, as a value or a dict's key. Python reads a ``str``."""


class SymbolSerializer(AsText):
    type = Symbol
    name = RAILS + "SymbolSerializer"

    def deserialize(self, data: dict[str, Any]) -> str:
        return data["value"]


class HugeIntegerSerializer(BuiltinSerializer):
    """Python refuses to convert very long numbers to and from decimal."""

    type = int
    name = PYTHON + "Integer"

    def serialize(self, value: int) -> dict[str, Any]:
        return {"value": hex(value)}

    def deserialize(self, data: dict[str, Any]) -> int:
        return int(data["value"], 16)


class BytesSerializer(BuiltinSerializer):
    type = bytes
    name = PYTHON + "Bytes"

    def serialize(self, value: bytes) -> dict[str, Any]:
        return {"base64": b64encode(value).decode()}

    def deserialize(self, data: dict[str, Any]) -> bytes:
        return b64decode(data["base64"])


class SurrogateTextSerializer(BuiltinSerializer):
    type = str
    name = PYTHON + "Text"

    def serialize(self, value: str) -> dict[str, Any]:
        return {"base64": b64encode(value.encode(errors="surrogatepass")).decode()}

    def deserialize(self, data: dict[str, Any]) -> str:
        return b64decode(data["base64"]).decode(errors="surrogatepass")


class PathSerializer(BuiltinSerializer):
    type = pathlib.PurePath
    name = PYTHON + "Path"
    kinds = {
        kind.__name__: kind
        for kind in (
            pathlib.PosixPath,
            pathlib.WindowsPath,
            pathlib.PurePosixPath,
            pathlib.PureWindowsPath,
        )
    }

    def handles(self, cls: builtins.type) -> bool:
        return cls in self.kinds.values()

    def serialize(self, value: pathlib.PurePath) -> dict[str, Any]:
        return {"value": str(value), "kind": value.__class__.__name__}

    def deserialize(self, data: dict[str, Any]) -> pathlib.PurePath:
        return self.kinds[data["kind"]](data["value"])


class RangeSerializer(BuiltinSerializer):
    type = range
    name = RAILS + "RangeSerializer"

    def serialize(self, value: range) -> dict[str, Any]:
        step = {} if value.step == 1 else {"step": value.step}
        return {"begin": value.start, "end": value.stop, "exclude_end": True, **step}

    def deserialize(self, data: dict[str, Any]) -> range:
        stop = data["end"] if data["exclude_end"] else data["end"] + 1
        return range(data["begin"], stop, data.get("step", 1))
