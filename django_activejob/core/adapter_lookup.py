"""Turn a ``QUEUE_ADAPTER`` or ``queue_adapter`` into the adapter that it names."""
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any, Iterator, Protocol

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver
from django.utils.module_loading import import_string

from django_activejob.text import class_path, did_you_mean, quoted

if TYPE_CHECKING:
    from django_activejob.core.job import ApplicationJob

BUILT_IN = {
    "database": "django_activejob.adapters.DatabaseAdapter",
    "rq": "django_activejob.adapters.RQAdapter",
    "sidekiq": "django_activejob.adapters.SidekiqAdapter",
    "celery": "django_activejob.adapters.CeleryAdapter",
    "async": "django_activejob.adapters.AsyncAdapter",
    "inline": "django_activejob.adapters.InlineAdapter",
    "test": "django_activejob.adapters.TestAdapter",
}

# One of each class, and a new set for as long as a test overrides the setting.
_instances: list[dict[type, Any]] = [{}]
_forced: list["Adapter"] = []


class Adapter(Protocol):
    """What any adapter has. It may add:

    - ``enqueue_all(jobs)``, to send many at once. Each job's ``scheduled_at`` says when it is due.
    - ``follows_transactions = True``, to be called at once and not after the caller's commit.
    - ``runs_in_caller = True``, when no other process has to find the job's class.
    """

    def enqueue(self, job: "ApplicationJob") -> None:
        ...

    def enqueue_at(self, job: "ApplicationJob", when: datetime) -> None:
        ...


def get_adapter(job_class: type["ApplicationJob"] | None = None) -> Any:
    """The adapter of a job class, or the project's."""
    if _forced:
        return _forced[-1]
    if job_class is None or job_class.queue_adapter is None:
        return _project_adapter()
    return _resolve(job_class.queue_adapter, f"{job_class.job_name}.queue_adapter")


@contextmanager
def all_jobs_on(adapter: Adapter) -> Iterator[None]:
    """In every thread, and whatever the settings and the classes say."""
    _forced.append(adapter)
    try:
        yield
    finally:
        _forced.pop()


def adapter_named(name: str) -> Any:
    return _resolve(name, "The adapter")


@cache
def _project_adapter() -> Adapter:
    return _resolve(getattr(settings, "QUEUE_ADAPTER", "database"), "QUEUE_ADAPTER")


def _resolve(choice: Any, source: str) -> Adapter:
    try:
        found = _import(choice.strip()) if isinstance(choice, str) else choice
        if not all(callable(getattr(found, name, None)) for name in ("enqueue", "enqueue_at")):
            raise ValueError("which is no adapter: it lacks enqueue() or enqueue_at().")
        return _instance_of(found) if isinstance(found, type) else found
    except ValueError as error:
        raise ImproperlyConfigured(
            f"{source} is {quoted(choice)}, {error} Give one of the names "
            f"{', '.join(map(repr, BUILT_IN))}, or an adapter's dotted path, class or instance."
        ) from error.__cause__


@cache
def _import(name: str) -> Any:
    path = BUILT_IN.get(name.lower(), name)
    if "." not in path:
        raise ValueError(f"which is no adapter's name.{did_you_mean(name, BUILT_IN)}")
    try:
        return import_string(path)
    except (ImportError, ValueError, TypeError) as error:
        raise ValueError(f"which cannot be imported: {error}.") from error


def _instance_of(cls: type) -> Adapter:
    instances = _instances[-1]
    try:
        return instances[cls] if cls in instances else instances.setdefault(cls, cls())
    except TypeError as error:
        raise ValueError(f"but {class_path(cls)}() raised {error!r}. Build it yourself.") from error


@receiver(setting_changed)
def _follow_override(setting: str, enter: bool, **kwargs: Any) -> None:
    if setting == "QUEUE_ADAPTER":
        _project_adapter.cache_clear()
        if enter:
            _instances.append({})
        elif len(_instances) > 1:
            _instances.pop()
