"""Methods that run before, around and after a job is enqueued or performed.

    class Import(ApplicationJob):
        @around_perform
        def as_tenant(self):
            with tenant(self.metadata["tenant"]):
                yield

They run in the order declared, a parent's first. An around callback encloses all that is declared
after it, and after callbacks run in reverse.
"""
import inspect
from typing import Any, Callable, Sequence, TypeVar

from django_activejob.core.calling import call
from django_activejob.core.signature import accepts
from django_activejob.errors import Abort, InvalidOption
from django_activejob.text import quoted

F = TypeVar("F", bound=Callable[..., Any])

_MARK = "_activejob_callbacks"


def _decorator(moment: str, event: str, parameters: Sequence[str] = ("self",)) -> Callable[[F], F]:
    def mark(method: F) -> F:
        name = getattr(method, "__qualname__", None) or quoted(method)
        if not accepts(method, len(parameters)):
            raise InvalidOption(
                f"@{moment}_{event} goes on a method that takes ({', '.join(parameters)}), "
                f"and {name} is not one."
            )
        yields = inspect.isgeneratorfunction(inspect.unwrap(method))
        if moment == "around" and not yields:
            raise InvalidOption(f"{name} must be a plain def that yields once, where the job runs.")
        if moment != "around" and (yields or inspect.isasyncgenfunction(method)):
            raise InvalidOption(f"{name} yields, so it would never run. Use @around_{event}.")
        setattr(method, _MARK, [*getattr(method, _MARK, []), (event, moment)])
        return method

    return mark


before_enqueue = _decorator("before", "enqueue")
around_enqueue = _decorator("around", "enqueue")
after_enqueue = _decorator("after", "enqueue")
before_perform = _decorator("before", "perform")
around_perform = _decorator("around", "perform")
after_perform = _decorator("after", "perform")
after_discard = _decorator("after", "discard", ("self", "error"))


class Passage:
    """How one trip through a chain went."""

    result: Any = None
    completed = False  # The body returned.
    abort: Abort | None = None


class Chain:
    """The callbacks up to the first around callback, and the chain that this one encloses."""

    def __init__(self, declared: Sequence[tuple[str, str]], after_needs_body: bool) -> None:
        self.is_empty = not declared
        self._after_needs_body = after_needs_body
        self._before: list[str] = []
        self._after: list[str] = []
        self.around: tuple[str, Chain] | None = None
        for position, (moment, name) in enumerate(declared):
            if moment == "before":
                self._before.append(name)
            elif moment == "after":
                self._after.insert(0, name)
            else:
                self.around = name, Chain(declared[position + 1 :], after_needs_body)
                break

    def run(self, job: object, body: Callable[[Any], Any], passage: Passage) -> Passage:
        try:
            if self._before:
                self.run_before(job)
        except Abort as abort:
            passage.abort = abort
            return passage
        return self.run_rest(job, body, passage)

    def run_rest(self, job: object, body: Callable[[Any], Any], passage: Passage) -> Passage:
        """All that follows ``run_before``."""
        try:
            if self.around:
                self._run_around(*self.around, job, body, passage)
            else:
                passage.result = body(job)
                passage.completed = True
            if self._after and not passage.abort:
                if passage.completed or not self._after_needs_body:
                    self.run_after(job)
        except Abort as abort:
            passage.abort = abort
        return passage

    def run_before(self, job: object) -> None:
        for name in self._before:
            call(getattr(job, name))

    def run_after(self, job: object) -> None:
        for name in self._after:
            call(getattr(job, name))

    @staticmethod
    def _run_around(
        name: str, inner: "Chain", job: object, body: Callable[[Any], Any], passage: Passage
    ) -> None:
        generator = getattr(job, name)()
        if not _yields(generator.send, None):
            return
        try:
            inner.run(job, body, passage)
        except BaseException as error:
            yielded_again = _yields(generator.throw, error)
        else:
            yielded_again = _yields(generator.send, passage.result)
        if yielded_again:
            generator.close()
            raise InvalidOption(f"{type(job).__name__}.{name} yielded twice. It may yield once.")


def _yields(resume: Callable[[Any], Any], value: Any) -> bool:
    try:
        resume(value)
    except StopIteration:
        return False
    return True


class Callbacks:
    """All of one class's callbacks. They are kept by name, so a subclass can override one."""

    def __init__(self, cls: type) -> None:
        declared = dict.fromkeys(
            (event, moment, name)
            for parent in reversed(cls.__mro__)
            for name, member in vars(parent).items()
            for event, moment in inspect.getattr_static(member, _MARK, ())
            if getattr(cls, name) is not None
        )

        def of(wanted: str) -> list[tuple[str, str]]:
            return [(moment, name) for event, moment, name in declared if event == wanted]

        self.enqueue = Chain(of("enqueue"), after_needs_body=True)
        self.perform = Chain(of("perform"), after_needs_body=False)
        self.after_discard = [name for _, name in of("discard")]
