"""Whether a job class can be performed, and whether arguments fit its ``perform``."""
import inspect
from functools import lru_cache
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any, Callable, Iterable, Iterator, Sequence

from django_activejob.core.options import checked
from django_activejob.durations import to_positive_timedelta
from django_activejob.errors import EnqueueError, InvalidArguments
from django_activejob.text import class_path, did_you_mean

if TYPE_CHECKING:
    from django_activejob.core.job import ApplicationJob

_RAILS_NAMES = {"queue_as": "queue_name", "queue_with_priority": "priority"}


def check_arguments(job: "ApplicationJob") -> None:
    check_call(type(job), len(job.args), tuple(job.kwargs))


def check_call(cls: Any, count: int, keywords: tuple[str, ...]) -> None:
    _check_call(cls, getattr(cls, "perform", None), count, keywords)


@lru_cache(maxsize=4096)
def _check_call(
    cls: type["ApplicationJob"], perform: object, count: int, keywords: tuple[str, ...]
) -> None:
    """``perform`` is only part of the cache's key: tests replace it."""
    check_class(cls)
    signature = signature_of(cls)
    if signature is None:
        return
    try:
        signature.bind(*[None] * count, **dict.fromkeys(keywords))
        if inspect.isfunction(method := inspect.getattr_static(cls, "perform")):
            # A keyword may also collide with self.
            inspect.signature(method).bind(*[None] * (count + 1), **dict.fromkeys(keywords))
    except TypeError as error:
        raise InvalidArguments(
            f"{cls.job_name}: {_explain(error, signature, keywords)} "
            f"Pass what perform{_without_values(signature)} takes."
        ) from None


def calls_for_keywords(cls: Any, count: int, names: Iterable[str], if_in_doubt: bool) -> bool:
    """Whether a dict that follows ``count`` arguments is better passed as keywords."""
    signature, keywords = signature_of(cls), tuple(names)
    if signature is None or not _fits(cls, count, keywords):
        return False
    is_named = all(name in signature.parameters for name in keywords)
    return if_in_doubt or is_named or not _fits(cls, count + 1, ())


def _fits(cls: Any, count: int, keywords: tuple[str, ...]) -> bool:
    try:
        check_call(cls, count, keywords)
    except InvalidArguments:
        return False
    return True


def _explain(error: TypeError, signature: inspect.Signature, keywords: Iterable[str]) -> str:
    """A misspelt keyword is more telling than the argument that is missing because of it."""
    parameters = signature.parameters
    if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        for keyword in keywords:
            if keyword not in parameters:
                return f"got an unexpected keyword {keyword!r}.{did_you_mean(keyword, parameters)}"
    return f"{error}."


def _without_values(signature: inspect.Signature) -> str:
    """Defaults may be secret, and annotations are noise."""
    bare = [
        each.replace(
            annotation=each.empty, default=each.empty if each.default is each.empty else ...
        )
        for each in signature.parameters.values()
    ]
    return str(inspect.Signature(bare)).replace("=Ellipsis", "=...")


def check_class(cls: type["ApplicationJob"]) -> None:
    perform = getattr(cls, "perform", None)
    if perform is None and (cls.job_name == class_path(cls) or cls.__base__ is object):
        raise EnqueueError(
            f"{cls.job_name} has no perform method. Write one or, for a job that another "
            "program runs, set job_name to its name there."
        )
    if inspect.isgeneratorfunction(perform) or inspect.isasyncgenfunction(perform):
        raise EnqueueError(f"{cls.job_name}.perform yields, so it would never run. Use return.")
    if not accepts(cls.serialize, 1):
        raise EnqueueError(
            f"{cls.job_name}.serialize replaces the method that sends it. Rename it."
        )
    if not (accepts(cls.__init__, 1) and accepts(cls.__init__, 20)):
        raise EnqueueError(
            f"{cls.job_name}.__init__ gets the arguments in the caller, and none in a worker. "
            "Let it take (*args, **kwargs), and pass them on to super().__init__()."
        )
    for theirs, ours in _RAILS_NAMES.items():
        if hasattr(cls, theirs):
            raise EnqueueError(f"{cls.job_name}.{theirs} has no effect. Name it {ours}.")
    if isinstance(getattr(cls, "queue", None), str) and cls.queue_name == "default":
        raise EnqueueError(f"{cls.job_name}.queue has no effect. Name it queue_name.")
    if cls.timeout is not None:
        checked(cls.job_name, "timeout", to_positive_timedelta, cls.timeout)


def signature_of(cls: type) -> inspect.Signature | None:
    """The signature of ``perform`` without ``self``, or None where another program has it."""
    perform = inspect.getattr_static(cls, "perform", None)
    if perform is None:
        return None
    bound = perform.__get__(object(), cls) if hasattr(perform, "__get__") else perform
    try:
        return inspect.signature(bound)
    except ValueError:
        raise EnqueueError(
            f"{class_path(cls)}.perform needs self as its first parameter."
        ) from None


def named(cls: type, args: Sequence[Any]) -> Iterator[tuple[str | None, Any]]:
    """Each positional argument with the parameter that takes it, or None if that is unknown."""
    names, rest = _positional_names(cls, getattr(cls, "perform", None)) if args else ((), None)
    return zip(chain(names, repeat(rest)), args)


@lru_cache(maxsize=1024)
def labels(cls: type, count: int) -> tuple[str, ...]:
    """What an error calls each of so many positional arguments."""
    return tuple(f"argument {name or place}" for name, place in named(cls, range(1, count + 1)))


@lru_cache(maxsize=1024)
def _positional_names(cls: type, perform: object) -> tuple[Sequence[str], str | None]:
    signature = signature_of(cls)
    parameters = signature.parameters.values() if signature else ()
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return names, next((each.name for each in parameters if each.kind is each.VAR_POSITIONAL), None)


def accepts(function: Callable[..., Any], count: int) -> bool:
    """Whether it can be called with that many positional arguments."""
    try:
        inspect.signature(function).bind(*[None] * count)
    except (TypeError, ValueError):
        return False
    return True
