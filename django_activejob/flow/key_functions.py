"""From a job's arguments to the value that its key is made of."""
import inspect
from functools import lru_cache
from typing import Any, Callable

from django_activejob.core import signature
from django_activejob.core.calling import call
from django_activejob.core.job import ApplicationJob
from django_activejob.errors import InvalidOption
from django_activejob.text import quoted

Function = Callable[..., object]


class KeyFunction:
    """A decorator's ``key``, which gets only those of perform's arguments that it asks for."""

    def __init__(self, function: Function) -> None:
        self._function = function
        try:
            its_signature = inspect.signature(function)
        except ValueError:  # Such as str, or attrgetter("pk").
            its_signature = inspect.signature(lambda first, /: None)
        self._parameters = list(its_signature.parameters.values())

    @classmethod
    def checked(cls, owner: str, key: object) -> "KeyFunction | None":
        if key is None or callable(key):
            return None if key is None else cls(key)
        raise InvalidOption(
            f"{owner}: key must be a function of perform's arguments, such as "
            f"lambda account: account, not {quoted(key)}."
        )

    def require_fit(self, cls: Any) -> None:
        perform = _signature_of(cls, getattr(cls, "perform", None))
        if not any(map(_takes_many, perform.parameters.values())):
            stand_ins = perform.bind_partial()
            stand_ins.arguments.update(dict.fromkeys(perform.parameters))
            self._arguments_from(stand_ins, cls.job_name)

    def value_for(self, job: ApplicationJob) -> object:
        bound = _bound_arguments(job)
        bound.apply_defaults()
        args, kwargs = self._arguments_from(bound, job.job_name)
        return call(self._function, *args, **kwargs)

    def _arguments_from(
        self, bound: inspect.BoundArguments, job_name: str
    ) -> tuple[list[Any], dict[str, Any]]:
        """By name where perform has that name, and otherwise by position, unless it is optional."""
        theirs = bound.signature.parameters
        named = {name: v for name, v in bound.arguments.items() if not _takes_many(theirs[name])}
        named |= bound.kwargs
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        for place, wanted in enumerate(self._parameters):
            is_positional = wanted.kind <= wanted.POSITIONAL_OR_KEYWORD
            if wanted.kind is wanted.VAR_POSITIONAL:
                args += bound.args[place:]
            elif wanted.kind is wanted.VAR_KEYWORD:
                taken = [each.name for each in self._parameters[:place]]
                kwargs |= {name: value for name, value in named.items() if name not in taken}
            else:
                goes_by_place = is_positional and (place == 0 or wanted.default is wanted.empty)
                otherwise = bound.args[place : place + goes_by_place] or [wanted.default]
                if (value := named.get(wanted.name, otherwise[0])) is wanted.empty:
                    raise InvalidOption(
                        f"{job_name}: its key takes {wanted.name}, which perform does not get. "
                        f"Let it take some of ({', '.join(theirs)}), without self."
                    )
                args.append(value) if is_positional else kwargs.update({wanted.name: value})
        return args, kwargs


def arguments_of(job: ApplicationJob) -> dict[str, Any]:
    """By name, and without those that only repeat a default."""
    bound = _bound_arguments(job)
    return {
        name: value
        for name, value in bound.arguments.items()
        if type(default := bound.signature.parameters[name].default) is not type(value)
        or default != value
    }


def _takes_many(parameter: inspect.Parameter) -> bool:
    return parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)


def _bound_arguments(job: ApplicationJob) -> inspect.BoundArguments:
    cls: Any = type(job)
    return _signature_of(cls, getattr(cls, "perform", None)).bind(*job.args, **job.kwargs)


@lru_cache(maxsize=1024)
def _signature_of(cls: type, perform: object) -> inspect.Signature:
    """``perform`` is only part of the cache's key: tests replace it."""
    return signature.signature_of(cls) or inspect.signature(lambda *args, **kwargs: None)
