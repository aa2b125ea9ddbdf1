"""Call the project's code, which may be ``async def``."""
import inspect
from typing import Any, Callable

from asgiref.sync import async_to_sync

from django_activejob.core import timeouts


def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    result = function(*args, **kwargs)
    if result is None or not inspect.isawaitable(result):
        return result
    # asgiref sends the coroutine's sync_to_async calls back to this thread and its connections.
    return async_to_sync(timeouts.within_limit)(result)
