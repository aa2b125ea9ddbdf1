"""Job classes by the name that they have on the wire."""
import pkgutil
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Iterator

from django.apps import apps
from django.utils.module_loading import module_has_submodule

from django_activejob.arguments.imports import (
    find_class,
    has_importable_name,
    import_project_module,
    is_project_module,
    wait_for_module_of,
)
from django_activejob.errors import EnqueueError, InvalidOption, UnreadableJob
from django_activejob.text import class_path, quoted

if TYPE_CHECKING:
    from django_activejob.core.job import ApplicationJob

LONGEST_JOB_NAME = 190
_TEST_MODULES = ("test", "tests", "conftest")

# A name's classes are keyed by dotted path, so a reloaded module replaces its own.
_classes: dict[str, dict[str, type["ApplicationJob"]]] = {}
_defined_at_start_up: set[type] = set()


def register(cls: type["ApplicationJob"]) -> None:
    name = cls.job_name
    if not (isinstance(name, str) and 0 < len(name) <= LONGEST_JOB_NAME and name.isprintable()):
        raise InvalidOption(
            f"{class_path(cls)}: job_name must be a string of 1 to {LONGEST_JOB_NAME} "
            f"printable characters, not {quoted(name)}."
        )
    entry = {class_path(cls): cls}
    _classes.setdefault(name, entry).update(entry)  # No other thread may see a name with no class.
    find.cache_clear()
    if not apps.ready:
        _defined_at_start_up.add(cls)


def discover() -> None:
    """Import each installed app's ``jobs`` module, and all that is in it if it is a package."""
    for config in apps.get_app_configs():
        if config.module and module_has_submodule(config.module, "jobs"):
            _import_with_submodules(f"{config.name}.jobs")


def _import_with_submodules(name: str) -> None:
    for submodule in pkgutil.iter_modules(getattr(import_module(name), "__path__", [])):
        # Scripts and tests may do, or need, things that a starting project should not.
        if not submodule.name.startswith(("__", "test_")) and submodule.name not in _TEST_MODULES:
            _import_with_submodules(f"{name}.{submodule.name}")


def all_classes() -> Iterator[type["ApplicationJob"]]:
    return (cls for namesakes in list(_classes.values()) for cls in list(namesakes.values()))


def start_up_classes() -> Iterator[type["ApplicationJob"]]:
    """Those that every process has, without importing anything more."""
    return (cls for cls in all_classes() if cls in _defined_at_start_up)


@lru_cache(maxsize=1024)
def find(name: str, module: str | None = None) -> type["ApplicationJob"]:
    """The class for a name from a queue. ``module`` is where the sender had it."""
    if name not in _classes and module:
        import_project_module(module)
    if name not in _classes:
        at_that_path = find_class(name)
        name = next((cls.job_name for cls in all_classes() if cls is at_that_path), name)
    if name not in _classes:
        raise UnreadableJob(
            f"This process has no job class {quoted(name)}. If it is new, restart the worker."
        )
    cls, *namesakes = _classes[name].values()
    if namesakes:
        raise UnreadableJob(_describe_clash(name))
    wait_for_module_of(cls)
    return cls


def require_own_name(cls: type["ApplicationJob"]) -> None:
    if len(_classes.get(cls.job_name, ())) > 1:
        raise EnqueueError(_describe_clash(cls.job_name))


def _describe_clash(name: str) -> str:
    return (
        f"{' and '.join(_classes[name])} have the same job_name, {name!r}, so a worker "
        "could run the wrong one. Give each class its own."
    )


@lru_cache(maxsize=1024)
def require_findable(cls: type["ApplicationJob"]) -> None:
    """A worker has the classes that start-up defines, and those that it can import by name."""
    if apps.apps_ready and not apps.is_installed("django_activejob"):
        raise EnqueueError("Jobs need their app. Add 'django_activejob' to INSTALLED_APPS.")
    if not hasattr(cls, "perform"):  # Another program runs it.
        return
    if cls in _defined_at_start_up and cls.__module__ != "__main__":
        if cls not in _classes[cls.job_name].values():
            raise EnqueueError(
                f"Several classes go by the name {cls.job_name!r}, so a worker would run only the "
                "last. Give each class that a function makes its own job_name."
            )
        return
    if not has_importable_name(cls):
        raise EnqueueError(
            f"No worker could find {class_path(cls)}, because it is defined in a function, a "
            "script or a shell. Define it at the top level of an app's jobs module."
        )
    if not is_project_module(cls.__module__):
        raise EnqueueError(
            f"No worker could find {class_path(cls)}, because {cls.__module__} is not part of an "
            "installed app. Move it to, or import it from, an app's jobs module."
        )
