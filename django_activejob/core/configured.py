"""What ``Job.set(...)`` returns."""
from typing import Any, Generic, TypeVar

from asgiref.sync import sync_to_async

from django_activejob.core import enqueuing
from django_activejob.core.descriptors import (
    AsyncPerformLater,
    OtherLibrarysName,
    PerformLater,
    PerformNow,
    SetOptions,
)
from django_activejob.core.options import Options
from django_activejob.errors import InvalidOption

J = TypeVar("J", covariant=True)


class ConfiguredJob(Generic[J]):
    """A job class with options. It never changes, so it can be kept and used many times::

    in_a_minute = SendReceipt.set(wait=60)
    in_a_minute.set(queue="slow").perform_later(order)
    """

    def __init__(self, job_class: type[J], options: Options) -> None:
        self.job_class: Any = job_class
        self._options = options

    @SetOptions
    def set(self, /, *misplaced: Any, **options: Any) -> "ConfiguredJob[J]":
        owner = f"{self.job_class.job_name}.set()"
        if misplaced:
            raise InvalidOption(f"{owner} takes only named options, as in set(wait=10).")
        later = Options.parse(owner, options)
        return ConfiguredJob(self.job_class, self._options.overridden_by(later))

    @PerformLater
    def perform_later(self, /, *args: Any, **kwargs: Any) -> Any:
        return enqueuing.enqueue(self._build(args, kwargs))

    @AsyncPerformLater
    async def aperform_later(self, /, *args: Any, **kwargs: Any) -> Any:
        return await sync_to_async(lambda: self.perform_later(*args, **kwargs))()

    @PerformNow
    def perform_now(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._build(args, kwargs).perform_now()

    perform_async = OtherLibrarysName()
    delay = OtherLibrarysName()
    apply_async = OtherLibrarysName()

    def _build(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        job = self.job_class(*args, **kwargs)
        self._options.apply_to(job)
        return job
