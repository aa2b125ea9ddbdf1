"""Find a class by a name that came from a queue, importing nothing but the project's own code."""
import inspect
import os
import sys
from functools import lru_cache
from importlib import import_module

from django.apps import apps
from django.conf import ENVIRONMENT_VARIABLE

from django_activejob.errors import UnreadableJob
from django_activejob.text import class_path, quoted

_DEEPEST_MODULE = 30  # Bounds the imports that one name can cause.


def is_project_module(name: str) -> bool:
    """Whether it is in the package of the settings module or of an installed app."""
    if "__main__" in name.split("."):  # Importing one of these runs a program.
        return False
    packages = [config.name for config in apps.get_app_configs()]
    # Not settings.SETTINGS_MODULE, which is None under override_settings.
    packages.append(os.environ.get(ENVIRONMENT_VARIABLE, "").partition(".")[0])
    return any(f"{name}.".startswith(f"{package}.") for package in packages if package)


def import_project_module(name: str) -> None:
    """Import the module if it is the project's and exists."""
    if not is_project_module(name) or not all(name.split(".")):
        return
    try:
        import_module(name)
    except Exception as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if not f"{name}.".startswith(f"{missing}."):
            raise UnreadableJob(f"Importing {name} raised {error!r}.") from error


def find_class(path: str) -> type | None:
    """The class at a dotted path, in a project module or in one that is already loaded."""
    parts = path.split(".")
    for split in reversed(range(1, min(len(parts), _DEEPEST_MODULE))):
        module = ".".join(parts[:split])
        import_project_module(module)  # Also waits for another thread that is importing it.
        found: object = sys.modules.get(module)
        for name in parts[split:]:
            # A plain getattr could make a lazy module import something.
            found = inspect.getattr_static(found, name, None)
        if isinstance(found, type):
            return found
    return None


def wait_for_module_of(cls: type) -> None:
    """A class registers itself before its decorators and the rest of its module have run."""
    if cls.__module__ in sys.modules:
        import_module(cls.__module__)


@lru_cache(maxsize=1024)
def require_class(path: str) -> type:
    found = find_class(path)
    if found is None:
        raise UnreadableJob(f"This process has no class {quoted(path)}.")
    return found


def has_importable_name(cls: type) -> bool:
    """False for a class that was made in a function, a script or a shell."""
    return cls.__module__ != "__main__" and find_class(class_path(cls)) is cls
