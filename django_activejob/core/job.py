"""The class that jobs inherit from: their state, and the door to each concern."""
from datetime import datetime, timedelta
from typing import Any, Callable, ClassVar, Iterable, Mapping, TypeVar

from asgiref.sync import sync_to_async
from django.utils.functional import cached_property
from django.utils.module_loading import import_string

from django_activejob.core import (
    callbacks,
    deserializing,
    enqueuing,
    execution,
    hooks,
    ids,
    registry,
    rules,
    serializing,
)
from django_activejob.core.configured import ConfiguredJob
from django_activejob.core.descriptors import (
    AsyncPerformLater,
    OtherLibrarysName,
    PerformLater,
    PerformNow,
    SetOptions,
)
from django_activejob.core.options import Options
from django_activejob.errors import EnqueueError, InvalidArguments
from django_activejob.text import class_path

J = TypeVar("J", bound="ApplicationJob")


class ApplicationJob:
    """Work to be done later. Subclass it and write ``perform``::

    class SendReceipt(ApplicationJob):
        queue_name = "mail"

        def perform(self, order, *, copy_to=""): ...

    SendReceipt.perform_later(order)
    SendReceipt.set(wait=10).perform_later(order, copy_to="a@example.com")
    """

    perform: Callable[..., Any]

    # The name on the wire. It is not inherited, and defaults to the dotted path.
    job_name: str = "django_activejob.ApplicationJob"
    # Either may be a method. Once the job is enqueued, they hold the final values.
    queue_name: Any = "default"
    priority: Any = 0

    queue_adapter: ClassVar[Any] = None
    timeout: ClassVar[float | timedelta | None] = None
    atomic: ClassVar[bool] = False
    track_status: ClassVar[bool] = False
    log_arguments: ClassVar[bool] = True
    sidekiq_options: ClassVar[Mapping[str, Any]] = {}

    provider_job_id: str | None = None
    executions = 0
    enqueued_at: datetime | None = None
    scheduled_at: datetime | None = None

    # The rest is the package's own.
    _callbacks = callbacks.Callbacks(object)
    _forgets_arguments: ClassVar[bool] = False  # Its row drops them once it has finished.
    _wait: timedelta | None = None
    _payload: dict[str, Any] | None = None  # Set once the job is enqueued or received.
    _load_error: Exception | None = None
    _is_running = False
    _is_argument = False
    _requested_retry: Options | None = None
    _is_cancelled = False
    _cancel_coroutine: Callable[[], object] | None = None
    _flow_controls: tuple[Any, ...] = ()
    _flow_delivery: Any = None  # The store and the runner, once a queue has delivered it.
    _flow_progress: Any = None
    _flow_nesting: hooks.Nesting | None = None  # While it is performed in its caller.
    _flow_on_perform: Callable[[], object] | None = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.job_name = vars(cls).get("job_name", class_path(cls))
        for name in ("queue_name", "priority"):
            if isinstance(getter := getattr(cls, name), property):
                setattr(cls, name, getter.fget)  # Instances must be able to override it.
        cls._callbacks = callbacks.Callbacks(cls)
        cls._flow_controls = hooks.controls_of(cls)
        rules.collect_handlers(cls)
        registry.register(cls)

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        self.args = args
        self.kwargs = kwargs
        self.metadata = {}

    @cached_property
    def job_id(self) -> str:
        return ids.new_id()

    # A job that came from a queue loads these three on first use.

    @cached_property
    def args(self) -> tuple[Any, ...]:
        return deserializing.load_arguments(self)[0]

    @cached_property
    def kwargs(self) -> dict[str, Any]:
        return deserializing.load_arguments(self)[1]

    @cached_property
    def metadata(self) -> dict[str, Any]:
        return deserializing.load_metadata(self)

    # These work on the class, and on an instance that was built with its arguments. Inside a job
    # that is running, self.set(...).perform_later(...) makes a new job, as the class would.

    def _build_and_enqueue(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Enqueue a job and return it, or return None if a callback stopped it."""
        return enqueuing.enqueue(cls(*args, **kwargs))

    def _enqueue_instance(self, /, *args: Any, **kwargs: Any) -> Any:
        """Enqueue this job, with the arguments that it was built with."""
        if self._is_under_way:
            return type(self).perform_later(*args, **kwargs)
        if args or kwargs:
            raise InvalidArguments(f"{self!r} has its arguments already. Call perform_later().")
        return enqueuing.enqueue(self)

    perform_later = PerformLater(_build_and_enqueue, _enqueue_instance)

    @AsyncPerformLater
    async def aperform_later(self, /, *args: Any, **kwargs: Any) -> Any:
        """``perform_later`` for async code."""
        return await sync_to_async(lambda: self.perform_later(*args, **kwargs))()

    def _configure_class(cls: Any, /, *misplaced: Any, **options: Any) -> ConfiguredJob[Any]:
        """Choose ``wait``, ``wait_until``, ``queue``, ``priority`` or ``metadata``."""
        unconfigured: Any = ConfiguredJob(cls, Options())
        return unconfigured.set(*misplaced, **options)

    def _configure_instance(self: Any, /, *misplaced: Any, **options: Any) -> Any:
        """Change this job's options, and return it."""
        if self._is_under_way or misplaced:
            return type(self).set(*misplaced, **options)
        Options.parse(f"{self.job_name}.set()", options).apply_to(self)
        return self

    set = SetOptions(_configure_class, _configure_instance)

    def _build_and_perform(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Run a job here and now, and return what ``perform`` returns."""
        return cls(*args, **kwargs).perform_now()

    perform_now = PerformNow(_build_and_perform, execution.perform_now)

    perform_async = OtherLibrarysName()
    delay = OtherLibrarysName()
    apply_async = OtherLibrarysName()

    def enqueue(self: J, **options: Any) -> J | None:
        """Enqueue this instance: ``SendReceipt(order).enqueue(wait=10)``."""
        if not isinstance(self, ApplicationJob):
            raise EnqueueError("enqueue() is for an instance. On a class, call perform_later(...).")
        self.set(**options)
        return enqueuing.enqueue(self)

    @property
    def _is_under_way(self) -> bool:
        return self._is_running or self._payload is not None

    def retry_job(self, **options: Any) -> None:
        """Run this job again once this run ends. Takes the options of ``set()``."""
        if not self._is_running:
            raise EnqueueError(
                f"{self.job_name} is not running, so retry_job() has nothing to retry. "
                "Call it from perform, a perform callback or a rescue_from handler."
            )
        self._requested_retry = Options.parse(f"{self.job_name}.retry_job()", options)

    def step(self, name: str, work: Callable[..., object], /, *args: Any, **kwargs: Any) -> None:
        """Call ``work``, unless an earlier run has: ``self.step("fetch", account.fetch)``."""
        hooks.flow.progress_of(self).step(name, work, args, kwargs)

    def iterate(
        self, name: str, items: Iterable[Any], *, chunks_of: int | None = None
    ) -> Iterable[Any]:
        """The rows of a QuerySet, or a sequence's items, after those that earlier runs finished::

            for row in self.iterate("rows", account.rows.all()): ...

        With ``chunks_of``, it gives lists of so many.
        """
        return hooks.flow.progress_of(self).iterate(name, items, chunks_of)

    def report_progress(self, done: float, total: float | None = None) -> None:
        """For the admin's bar. It only keeps the numbers, so call it as often as you like."""
        (self._flow_progress or hooks.flow.progress_of(self)).report(done, total)

    @cached_property
    def batch(self) -> Any:
        """The batch of which this job is a member or a callback, or None."""
        return hooks.flow.batch_of(self)

    def serialize(self) -> dict[str, Any]:
        """The job as JSON-ready data, in ActiveJob's format."""
        return serializing.write(self)

    @staticmethod
    def deserialize(data: Mapping[str, Any] | str | bytes) -> "ApplicationJob":
        """The job that ``serialize`` described. Its arguments load on first use."""
        return deserializing.read(deserializing.parse(data))

    @staticmethod
    def execute(data: Mapping[str, Any] | str | bytes) -> None:
        """Run a job that an adapter delivered, apply its rules and store the outcome.

        It raises only if the outcome could not be stored; deliver the job again then.
        """
        import_string("django_activejob.adapters.running.other_consumers.execute")(data)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ApplicationJob):
            return NotImplemented
        return (self.job_name, self.job_id) == (other.job_name, other.job_id)

    def __hash__(self) -> int:
        return hash(self.job_id)

    def __repr__(self) -> str:
        return f"<{self.job_name} {self.job_id}>"
