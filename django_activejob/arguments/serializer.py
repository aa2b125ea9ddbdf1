"""The base class that adds an argument type, and the lookup of its subclasses."""
import builtins
from functools import lru_cache
from typing import Any, ClassVar

from django_activejob.arguments.imports import find_class, import_project_module, wait_for_module_of
from django_activejob.errors import InvalidOption, UnreadableJob
from django_activejob.text import class_path, quoted


class Unsupported(Exception):
    """Why a value cannot travel. The text reads on from "argument x"."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.path = ""


class ArgumentSerializer:
    """Lets jobs take arguments of one more type. Defining the subclass is all it takes::

        class MoneySerializer(ArgumentSerializer):
            type = Money

            def serialize(self, value):
                return {"amount": value.amount, "currency": value.currency}

            def deserialize(self, data):
                return Money(data["amount"], data["currency"])

    ``serialize`` may return anything that is itself a valid argument. ``name`` stands for the
    serializer in payloads. It defaults to the dotted path; set it to let the class move.
    """

    type: ClassVar[Any]
    name: ClassVar[str]

    def __init_subclass__(cls, abstract: bool = False, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if abstract or not hasattr(cls, "type"):
            return
        if not isinstance(cls.type, builtins.type):
            raise InvalidOption(f"{cls.__name__}.type must be a class, not {quoted(cls.type)}.")
        cls.name = vars(cls).get("name", class_path(cls))
        _by_name[cls.name] = cls()
        serializer_for.cache_clear()
        serializer_named.cache_clear()

    def serialize(self, value: Any) -> Any:
        raise NotImplementedError(f"{self.name} needs a serialize(value) method.")

    def deserialize(self, data: Any) -> Any:
        raise NotImplementedError(f"{self.name} needs a deserialize(data) method.")


class BuiltinSerializer(ArgumentSerializer, abstract=True):
    """One of ours. It leaves subclasses alone, since they would come back as their parent."""

    def handles(self, cls: builtins.type) -> bool:
        # freezegun's dates stand for real ones, and a test cannot help making them.
        return cls is self.type or cls.__module__ == "freezegun.api" and cls.__base__ is self.type


_by_name: dict[str, ArgumentSerializer] = {}


@lru_cache(maxsize=1024)
def serializer_for(cls: type) -> ArgumentSerializer | None:
    """The project's serializer for the class or its nearest parent, or else one of ours."""
    serializers = list(_by_name.values())  # Another thread may be importing one.
    own = {each.type: each for each in serializers if not isinstance(each, BuiltinSerializer)}
    for parent in cls.__mro__:
        if parent in own:
            return own[parent]
    builtin = (each for each in serializers if isinstance(each, BuiltinSerializer))
    return next((each for each in builtin if each.handles(cls)), None)


@lru_cache(maxsize=1024)
def serializer_named(name: str, module: str | None) -> ArgumentSerializer:
    if name not in _by_name and module:
        import_project_module(module)
    if name not in _by_name:
        find_class(name)  # Importing its module defines it.
    if name not in _by_name:
        raise UnreadableJob(
            f"This process has no argument serializer {quoted(name)}. "
            "Define it in, or import it from, an app's jobs module."
        )
    wait_for_module_of(type(_by_name[name]))
    return _by_name[name]
