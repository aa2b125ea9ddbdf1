"""Call the project's code, which may be ``async def``."""
import asyncio
import inspect
from typing import Any, Callable

from django_activejob.core import timeouts
from django_activejob.errors import EnqueueError


def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    result = function(*args, **kwargs)
    if result is None or not inspect.isawaitable(result):
        return result
    return timeouts.wait_for(result)


def require_no_event_loop(function: Callable[..., Any], fix: str) -> None:
    """Ask before the job starts, since a rule would take the error for the job's own."""
    if inspect.iscoroutinefunction(function) and asyncio._get_running_loop():
        raise EnqueueError(f"{function.__qualname__} is async, and so is its caller. Use {fix}.")
