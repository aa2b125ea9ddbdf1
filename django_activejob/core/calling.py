"""Call the project's code, which may be ``async def``."""
import asyncio
import inspect
import threading
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, Awaitable, Callable

from django_activejob.core import timeouts
from django_activejob.errors import EnqueueError, JobCancelled

if TYPE_CHECKING:
    from django_activejob.core.job import ApplicationJob

# The one from a queue whose code this is.
running_job: ContextVar["ApplicationJob | None"] = ContextVar("running job", default=None)


def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    result = function(*args, **kwargs)
    if result is None or not inspect.isawaitable(result):
        return result
    job = running_job.get()
    return _wait_until_cancelled(result, job) if job else timeouts.wait_for(result)


def require_no_event_loop(function: Callable[..., Any], fix: str) -> None:
    """Ask before the job starts, since a rule would take the error for the job's own."""
    if inspect.iscoroutinefunction(function) and asyncio._get_running_loop():
        raise EnqueueError(f"{function.__qualname__} is async, and so is its caller. Use {fix}.")


def _wait_until_cancelled(awaitable: Awaitable[Any], job: "ApplicationJob") -> Any:
    """A coroutine runs on a thread of its own, where only cancelling it has any effect."""
    running = threading.Lock()

    async def cancellable() -> Any:
        task: Any = asyncio.current_task()
        outer = job._cancel_coroutine
        job._cancel_coroutine = outer or partial(task.get_loop().call_soon_threadsafe, task.cancel)
        try:
            with running:
                return await awaitable
        except asyncio.CancelledError:
            if job._is_cancelled:
                raise JobCancelled from None
            raise
        finally:
            job._cancel_coroutine = outer

    try:
        return timeouts.wait_for(cancellable())
    except JobCancelled:
        with running:  # Or the job would pass for stopped while it still ran.
            raise
