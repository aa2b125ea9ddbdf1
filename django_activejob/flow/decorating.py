"""What the decorators share: each goes on a job's class, and is called first."""
from typing import Any, Callable, TypeVar

from django_activejob.errors import InvalidOption
from django_activejob.text import quoted

C = TypeVar("C", bound=type)


def class_decorator(name: str, apply: Callable[[Any], object]) -> Callable[[C], C]:
    def decorate(cls: C) -> C:
        if not (isinstance(cls, type) and hasattr(cls, "_flow_controls")):
            raise InvalidOption(f"{name} goes on a subclass of ApplicationJob, not {quoted(cls)}.")
        apply(cls)
        return cls

    return decorate


def require_parentheses(first: object, example: str) -> None:
    """Without them, the decorator would get the class as its first option."""
    if hasattr(first, "_flow_controls"):
        raise InvalidOption(f"{example.partition('(')[0]} needs parentheses, as in {example}.")
