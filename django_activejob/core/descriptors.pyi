"""What type checkers see of a job's calls.

pyright reads the parameters of ``perform`` through ``_Performs``. mypy cannot, so it gets calls
that take anything, and ``django_activejob.mypy_plugin`` fills the parameters in.
"""
from datetime import datetime, timedelta
from typing import (
    Any,
    Callable,
    Coroutine,
    Mapping,
    ParamSpec,
    Protocol,
    TypeAlias,
    TypeVar,
    overload,
)

from django_activejob.core.configured import ConfiguredJob

MYPY = False  # mypy takes this name for true.

_P = ParamSpec("_P")
_J = TypeVar("_J")
_R = TypeVar("_R")
_Job = TypeVar("_Job", covariant=True)
_Result = TypeVar("_Result", covariant=True)
_Awaited: TypeAlias = Coroutine[Any, Any, _R]

class OtherLibrarysName: ...

class _Method:
    def __init__(self, on_class: Callable[..., Any], on_instance: Any = ...) -> None: ...

class _TakesOptions(Protocol[_Result]):
    def __call__(
        self,
        *,
        wait: float | timedelta | None = ...,
        wait_until: datetime | None = ...,
        queue: str | None = ...,
        priority: int | None = ...,
        metadata: Mapping[str, Any] | None = ...,
    ) -> _Result: ...

class SetOptions(_Method):
    @overload
    def __get__(self, job: None, cls: type[_J]) -> _TakesOptions[ConfiguredJob[_J]]: ...
    @overload
    def __get__(self, job: _J, cls: Any) -> _TakesOptions[_J]: ...

if MYPY:
    class PerformLater(_Method):
        @overload
        def __get__(self, job: None, cls: type[_J]) -> Callable[..., _J | None]: ...
        @overload
        def __get__(self, job: ConfiguredJob[_J], cls: Any) -> Callable[..., _J | None]: ...
        @overload
        def __get__(self, job: _J, cls: Any) -> Callable[..., _J | None]: ...

    class AsyncPerformLater(_Method):
        @overload
        def __get__(self, job: None, cls: type[_J]) -> Callable[..., _Awaited[_J | None]]: ...
        @overload
        def __get__(
            self, job: ConfiguredJob[_J], cls: Any
        ) -> Callable[..., _Awaited[_J | None]]: ...
        @overload
        def __get__(self, job: _J, cls: Any) -> Callable[..., _Awaited[_J | None]]: ...

    class PerformNow(_Method):
        def __get__(self, job: Any, cls: Any) -> Callable[..., Any]: ...

else:
    class _Performs(Protocol[_P, _Result, _Job]):
        def perform(self, *args: _P.args, **kwargs: _P.kwargs) -> _Result: ...
        def enqueue(self) -> _Job | None: ...

    class PerformLater(_Method):
        @overload
        def __get__(
            self, job: None, cls: type[_Performs[_P, Any, _J]]
        ) -> Callable[_P, _J | None]: ...
        @overload
        def __get__(
            self, job: ConfiguredJob[_Performs[_P, Any, _J]], cls: Any
        ) -> Callable[_P, _J | None]: ...
        @overload
        def __get__(self, job: _J, cls: Any) -> Callable[..., _J | None]: ...

    class AsyncPerformLater(_Method):
        @overload
        def __get__(
            self, job: None, cls: type[_Performs[_P, Any, _J]]
        ) -> Callable[_P, _Awaited[_J | None]]: ...
        @overload
        def __get__(
            self, job: ConfiguredJob[_Performs[_P, Any, _J]], cls: Any
        ) -> Callable[_P, _Awaited[_J | None]]: ...
        @overload
        def __get__(self, job: _J, cls: Any) -> Callable[..., _Awaited[_J | None]]: ...

    class PerformNow(_Method):
        @overload
        def __get__(
            self, job: None, cls: type[_Performs[_P, _Awaited[_R] | _R, Any]]
        ) -> Callable[_P, _R]: ...
        @overload
        def __get__(
            self, job: ConfiguredJob[_Performs[_P, _Awaited[_R] | _R, Any]], cls: Any
        ) -> Callable[_P, _R]: ...
        @overload
        def __get__(self, job: Any, cls: Any) -> Callable[[], Any]: ...
