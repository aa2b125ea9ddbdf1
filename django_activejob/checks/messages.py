"""Report as a check what would otherwise be raised later."""
from typing import Any, Callable, Iterator

from django.core import checks
from django.core.exceptions import ImproperlyConfigured

from django_activejob.errors import ActiveJobError


def errors_from(attempt: Callable[[], object], id: str, obj: Any = None) -> Iterator[checks.Error]:
    try:
        attempt()
    except (ImproperlyConfigured, ActiveJobError) as error:
        yield checks.Error(str(error), id=id, obj=obj)
