"""Values that name a class of the project's: enums, dataclasses, named tuples and models."""
import builtins
import dataclasses
import functools
from enum import Enum, Flag
from typing import Any

from django.db.models.base import ModelBase
from django.utils.functional import cached_property

from django_activejob.arguments.global_id import model_named, name_of_model
from django_activejob.arguments.imports import has_importable_name, require_class
from django_activejob.arguments.serializer import BuiltinSerializer, Unsupported
from django_activejob.arguments.wire import ATTRIBUTES, CLASS, PYTHON, RAILS
from django_activejob.errors import UnreadableJob
from django_activejob.text import class_path, quoted


@functools.lru_cache(maxsize=1024)
def _findable_path(cls: type) -> str:
    if not has_importable_name(cls):
        raise Unsupported(
            f"is of the class {class_path(cls)}, which a worker cannot import by that name. "
            "Define it at the top level of a module in one of your apps."
        )
    return class_path(cls)


class InstanceSerializer(BuiltinSerializer, abstract=True):
    """For a family of classes: stores the class's name beside the instance's fields."""

    def serialize(self, value: Any) -> dict[str, Any]:
        return {CLASS: _findable_path(value.__class__), **self.fields_of(value)}

    def deserialize(self, data: dict[str, Any]) -> Any:
        cls = require_class(data.pop(CLASS))
        if not self.handles(cls):
            raise UnreadableJob(f"{class_path(cls)} is not a {self.name} in this process.")
        return self.build(cls, data)

    def fields_of(self, value: Any) -> dict[str, Any]:
        raise NotImplementedError

    def build(self, cls: Any, fields: dict[str, Any]) -> Any:
        raise NotImplementedError


class EnumSerializer(InstanceSerializer):
    type = Enum
    name = PYTHON + "Enum"

    def handles(self, cls: builtins.type) -> bool:
        return issubclass(cls, Enum)

    def fields_of(self, value: Enum) -> dict[str, Any]:
        # A combination of flags has no name.
        return {"value": value.value} if isinstance(value, Flag) else {"name": value.name}

    def build(self, cls: Any, fields: dict[str, Any]) -> Enum:
        if "value" in fields:
            return cls(fields["value"])
        if fields["name"] not in cls.__members__:
            raise UnreadableJob(f"{class_path(cls)} has no member {quoted(fields['name'])} here.")
        return cls[fields["name"]]


class NamedTupleSerializer(InstanceSerializer):
    type = tuple
    name = PYTHON + "NamedTuple"

    def handles(self, cls: builtins.type) -> bool:
        return issubclass(cls, tuple) and hasattr(cls, "_fields") and hasattr(cls, "_make")

    def fields_of(self, value: Any) -> dict[str, Any]:
        return dict(zip(value._fields, value))

    def build(self, cls: Any, fields: dict[str, Any]) -> Any:
        values = {**getattr(cls, "_field_defaults", {}), **fields}
        _require_fields(cls, expected=set(cls._fields), found=set(values))
        return cls._make(values[name] for name in cls._fields)


class DataclassSerializer(InstanceSerializer):
    """Copies the state and skips ``__init__``, so that ``__post_init__`` never applies twice."""

    type = object
    name = PYTHON + "Dataclass"

    def handles(self, cls: builtins.type) -> bool:
        return dataclasses.is_dataclass(cls)

    def fields_of(self, value: Any) -> dict[str, Any]:
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        others = {
            name: attribute
            for name, attribute in getattr(value, "__dict__", {}).items()
            if name not in fields and not _is_derived(value.__class__, name)
        }
        return {**fields, ATTRIBUTES: others} if others else fields

    def build(self, cls: Any, fields: dict[str, Any]) -> Any:
        others = fields.pop(ATTRIBUTES, {})
        for field in dataclasses.fields(cls):
            if field.name not in fields and field.default is not dataclasses.MISSING:
                fields[field.name] = field.default
            elif field.name not in fields and field.default_factory is not dataclasses.MISSING:
                fields[field.name] = field.default_factory()
        expected = {field.name for field in dataclasses.fields(cls)}
        _require_fields(cls, expected=expected, found=set(fields))
        value = object.__new__(cls)
        for name, attribute in {**fields, **others}.items():
            object.__setattr__(value, name, attribute)  # The class may be frozen.
        return value


def _is_derived(cls: type, name: str) -> bool:
    caches = (functools.cached_property, cached_property)
    return name.startswith("__") or isinstance(getattr(cls, name, None), caches)


def _require_fields(cls: type, expected: set[str], found: set[str]) -> None:
    if expected != found:
        differing = ", ".join(sorted(expected ^ found))
        raise UnreadableJob(f"The job and {class_path(cls)} differ in these fields: {differing}.")


class ModelClassSerializer(BuiltinSerializer):
    type = ModelBase
    name = RAILS + "ModuleSerializer"

    def handles(self, cls: builtins.type) -> bool:
        return issubclass(cls, ModelBase)

    def serialize(self, value: Any) -> dict[str, Any]:
        if not hasattr(value, "_meta") or value._meta.abstract:
            raise Unsupported(f"is the abstract model {value.__name__}. Pass a concrete one.")
        return {"value": name_of_model(value)}

    def deserialize(self, data: dict[str, Any]) -> Any:
        return model_named(data["value"])
