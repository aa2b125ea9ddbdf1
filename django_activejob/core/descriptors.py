"""Attributes of the job class that plain methods cannot express."""
from typing import Any, Callable, NoReturn


class ClassOrInstanceMethod:
    """One name for two methods, such as ``Job.set(...)`` and ``job.set(...)``, or for one."""

    def __init__(self, on_class: Callable[..., Any], on_instance: Any = None) -> None:
        self.on_class: Any = on_class
        self.on_instance: Any = on_instance or on_class

    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            return self.on_class.__get__(owner)
        return self.on_instance.__get__(instance)


# They differ only for type checkers, which read descriptors.pyi.
PerformLater = AsyncPerformLater = PerformNow = SetOptions = ClassOrInstanceMethod


class OtherLibrarysName:
    """Points those who type Celery's or Sidekiq's method names to ours."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: object, owner: type) -> NoReturn:
        raise AttributeError(
            f"Jobs have no {self.name}(). Call perform_later(...), "
            "or set(wait=..., queue=...).perform_later(...) to give options."
        )
