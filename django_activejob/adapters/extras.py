"""Import an adapter's inner parts late, since they need an extra, the settings and the models."""
from functools import cache
from importlib import import_module
from typing import Any

from django.core.exceptions import ImproperlyConfigured

_PACKAGES = {"rq": "django_rq", "sidekiq": "redis", "celery": "celery"}


@cache
def part_of(adapter: str, module: str) -> Any:
    try:
        import_module(_PACKAGES[adapter])
    except ImportError as error:
        raise ImproperlyConfigured(
            f"The {adapter} adapter needs a package that cannot be imported ({error}). "
            f'Run: pip install "django-activejob[{adapter}]"'
        ) from None
    return import_module(f"django_activejob.adapters.{adapter}.{module}")
