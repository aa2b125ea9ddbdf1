"""Turn data that came from a queue back into values."""
from typing import Any, Iterator

from django import db
from django.core.exceptions import ObjectDoesNotExist
from django.db.models import Model

from django_activejob.arguments import wire
from django_activejob.arguments.records import classify_database_error, locate_all
from django_activejob.arguments.serializer import (
    ArgumentSerializer,
    BuiltinSerializer,
    serializer_named,
)
from django_activejob.errors import (
    DatabaseUnavailable,
    DeserializationError,
    RecordNotFound,
    UnreadableJob,
)

_LOADING_ERRORS = (DeserializationError, UnreadableJob, DatabaseUnavailable)
# What a serializer raises when it meets data that another version of it wrote.
_MISMATCHES = (KeyError, TypeError, AttributeError, ImportError, NotImplementedError)
_NESTED = {list, dict}
_COLLECTIONS = {name: cls for cls, name in wire.COLLECTIONS.items()}


def decode(data: Any) -> Any:
    """Raises DeserializationError, UnreadableJob or DatabaseUnavailable, and nothing else."""
    try:
        return _Decoder(data).decode(data)
    except _LOADING_ERRORS:
        raise
    except Exception as error:
        raise UnreadableJob(f"This process cannot read an argument: {error!r}") from error


def split_keywords(arguments: list[Any]) -> tuple[list[Any], dict[str, Any] | None]:
    """The encoded positional arguments, and the hash that holds the keywords if there is one."""
    if arguments and type(arguments[-1]) is dict and wire.KEYWORDS in arguments[-1]:
        return arguments[:-1], arguments[-1]
    return arguments, None


class _Decoder:
    def __init__(self, whole: Any) -> None:
        self._whole = whole
        self._records: dict[str, Model] = {}

    def decode(self, data: Any) -> Any:
        if type(data) is list:
            return [self.decode(item) if type(item) in _NESTED else item for item in data]
        if type(data) is not dict:
            return data
        if _is_global_id(data):
            self._records = self._records or locate_all(_global_ids_in(self._whole))
            return self._records[data[wire.GLOBAL_ID]]
        fields = {
            key: self.decode(value) if type(value) in _NESTED else value
            for key, value in data.items()
            if key not in wire.MARKERS
        }
        name = data.get(wire.SERIALIZED)
        if name is None:
            return fields
        if name == wire.DICT:
            return dict(fields["pairs"])
        if name in _COLLECTIONS:
            return _COLLECTIONS[name](fields["items"])
        serializer = serializer_named(name, data.get(wire.MODULE))
        return _deserialize(serializer, fields.get(wire.VALUE, fields))


def _deserialize(serializer: ArgumentSerializer, data: Any) -> Any:
    try:
        return serializer.deserialize(data)
    except _LOADING_ERRORS + _MISMATCHES:
        raise
    except ObjectDoesNotExist as error:
        raise RecordNotFound(f"{serializer.name} found no record: {error}") from error
    except db.Error as error:
        troubled = [each.alias for each in db.connections.all() if each.errors_occurred]
        raise classify_database_error(error, troubled) from error
    except Exception as error:
        if isinstance(serializer, BuiltinSerializer):
            raise
        raise DeserializationError(f"{serializer.name} raised {error!r}") from error


def _is_global_id(data: dict[str, Any]) -> bool:
    return len(data) == 1 and wire.GLOBAL_ID in data


def _global_ids_in(data: Any) -> Iterator[str]:
    if type(data) is dict and _is_global_id(data):
        yield data[wire.GLOBAL_ID]
    elif type(data) in _NESTED:
        for item in data.values() if type(data) is dict else data:
            yield from _global_ids_in(item)
