"""Declare what happens when a job raises, and find the rule for an error."""
import inspect
from dataclasses import dataclass
from typing import Any, Callable, Iterator, Type, TypeVar, Union

from django_activejob.core.options import Options, checked
from django_activejob.core.queues import checked_priority, checked_queue_name
from django_activejob.core.signature import accepts
from django_activejob.core.waits import Wait, make_wait
from django_activejob.errors import InvalidOption
from django_activejob.text import class_path, quoted

C = TypeVar("C", bound=type)
F = TypeVar("F", bound=Callable[..., Any])
Errors = Union[Type[BaseException], tuple[Type[BaseException], ...]]
Handler = Callable[[Any, Any], object]

_RULES = "_activejob_rules"
_RESCUES = "_activejob_rescues"


@dataclass(frozen=True)
class Retry:
    counter: str  # Its key in the payload's exception_executions.
    wait: Wait
    wait_as_given: object
    attempts: int | None
    changes: Options
    exhausted: Handler | None


@dataclass(frozen=True)
class Discard:
    then: Handler | None


@dataclass(frozen=True)
class Rescue:
    method_name: str


Rule = Retry | Discard | Rescue


def retry_on(
    *errors: Errors,
    wait: Any = 3,
    attempts: int | None = 5,
    jitter: float | None = 0.15,
    queue: str | None = None,
    priority: int | None = None,
    exhausted: Handler | None = None,
) -> Callable[[C], C]:
    """Run the job again when it raises one of the errors, ``attempts`` times in all::

        @retry_on(ConnectionError, wait="polynomially_longer", attempts=10)
        @retry_on(RateLimited, wait=lambda executions, error: error.retry_after)
        class Sync(ApplicationJob): ...

    When the attempts are used up, ``exhausted(job, error)`` is called and the job fails.
    """
    classes = _error_classes("@retry_on", errors)
    owner = f"@retry_on({', '.join(each.__name__ for each in classes)})"
    spread = checked(owner, "jitter", _checked_jitter, jitter)
    rule = Retry(
        counter=f"[{', '.join(sorted(map(class_path, classes)))}]",
        wait=checked(owner, "wait", lambda value: make_wait(value, spread), wait),
        wait_as_given=wait,
        attempts=_optional(owner, "attempts", _checked_attempts, attempts),
        changes=Options(
            queue=_optional(owner, "queue", checked_queue_name, queue),
            priority=_optional(owner, "priority", checked_priority, priority),
        ),
        exhausted=_optional(owner, "exhausted", _checked_handler, exhausted),
    )
    return lambda cls: _add(cls, classes, rule)


def discard_on(*errors: Errors, then: Handler | None = None) -> Callable[[C], C]:
    """Give up quietly when the job raises one of the errors, after ``then(job, error)``::

    @discard_on(DeserializationError)
    class SendReceipt(ApplicationJob): ...
    """
    classes = _error_classes("@discard_on", errors)
    rule = Discard(_optional("@discard_on", "then", _checked_handler, then))
    return lambda cls: _add(cls, classes, rule)


def rescue_from(*errors: Errors) -> Callable[[F], F]:
    """Handle the errors in a method. The job has then finished, unless it calls ``retry_job``::

    @rescue_from(TokenExpired)
    def renew(self, error):
        self.args[0].renew_token()
        self.retry_job(wait=1)
    """
    classes = _error_classes("@rescue_from", errors)

    def mark(method: F) -> F:
        if isinstance(method, type) or not accepts(method, 2):
            raise InvalidOption(
                "@rescue_from goes on a method that takes (self, error), "
                f"and {getattr(method, '__qualname__', method)} is not one."
            )
        setattr(method, _RESCUES, [*getattr(method, _RESCUES, []), *classes])
        return method

    return mark


def collect_handlers(cls: type) -> None:
    """Make rules of the ``rescue_from`` methods of a class and its mixins."""
    for parent in cls.__mro__:
        for name, member in list(vars(parent).items()):
            if errors := inspect.getattr_static(member, _RESCUES, None):
                _add(parent, errors, Rescue(name))


def find(cls: type, error: BaseException) -> tuple[Rule, BaseException] | None:
    """The rule that applies, and the error that it matched: this one, or a cause of it."""
    for candidate in _with_causes(error):
        for parent in cls.__mro__:
            rules = vars(parent).get(_RULES, {})
            for error_class in type(candidate).__mro__:
                if error_class in rules:
                    return rules[error_class], candidate
    return None


def rules_of(cls: type) -> dict[type[BaseException], Rule]:
    """With its parents', but for those that it replaces."""
    rules: dict[type[BaseException], Rule] = {}
    for parent in cls.__mro__:
        declared = vars(parent).get(_RULES, {})
        rules |= {e: rule for e, rule in declared.items() if not issubclass(e, tuple(rules))}
    return rules


def retry_rules_of(cls: type) -> Iterator[Retry]:
    return (rule for rule in rules_of(cls).values() if isinstance(rule, Retry))


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__


def _add(cls: C, errors: list[type[BaseException]], rule: Rule) -> C:
    if not isinstance(cls, type):
        raise InvalidOption(
            f"@retry_on and @discard_on go on the job's class, not on {quoted(cls)}. Move it there."
        )
    rules = dict(vars(cls).get(_RULES, {}))
    for error in errors:
        if rules.setdefault(error, rule) != rule:
            raise InvalidOption(f"{cls.__name__} has two rules for {error.__name__}. Keep one.")
    setattr(cls, _RULES, rules)
    return cls


def _error_classes(decorator: str, errors: tuple[Any, ...]) -> list[type[BaseException]]:
    classes = [each for error in errors for each in (error if type(error) is tuple else [error])]
    for each in classes or [None]:
        if not (isinstance(each, type) and issubclass(each, BaseException)):
            raise InvalidOption(
                f"{decorator} takes exception classes, as in {decorator}(ConnectionError), "
                f"but got {quoted(each) if classes else 'none'}."
            )
    return classes


def _optional(owner: str, name: str, parse: Callable[[Any], Any], value: object) -> Any:
    return None if value is None else checked(owner, name, parse, value)


def _checked_attempts(value: object) -> int:
    if type(value) is not int or value < 1:
        raise ValueError(f"must be 1 or more, or None for no limit, not {quoted(value)}.")
    return value


def _checked_jitter(value: object) -> float:
    if value is None:
        return 0
    if not isinstance(value, (int, float)) or not 0 <= value <= 1:
        raise ValueError(f"must be from 0 to 1, not {quoted(value)}. For 15%, write 0.15.")
    return value


def _checked_handler(value: Any) -> Handler:
    if not accepts(value, 2):
        raise ValueError(f"must be a callable that takes (job, error), not {quoted(value)}.")
    return value
