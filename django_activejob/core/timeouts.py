"""Raise JobTimeout in a job that runs past its ``timeout``."""
import asyncio
import ctypes
import signal
import threading
import time
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Awaitable, Iterator, NamedTuple, NoReturn

from django_activejob.errors import JobTimeout


class _Limit(NamedTuple):
    seconds: float
    deadline: float

    def expire(self, *signal_details: Any) -> NoReturn:
        raise JobTimeout(f"The job ran past its timeout of {self.seconds:g} s.")


_current_limit: ContextVar[_Limit | None] = ContextVar("job time limit", default=None)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    limit = _Limit(seconds, time.monotonic() + seconds)
    on_main_thread = threading.current_thread() is threading.main_thread()
    interrupt = _by_signal if on_main_thread and hasattr(signal, "SIGALRM") else _from_a_timer
    token = _current_limit.set(limit)
    try:
        with interrupt(limit):
            yield
    finally:
        _current_limit.reset(token)


@contextmanager
def _by_signal(limit: _Limit) -> Iterator[None]:
    """A signal also ends a blocking call, but only the main thread can receive one."""
    previous = signal.signal(signal.SIGALRM, limit.expire)
    try:
        signal.setitimer(signal.ITIMER_REAL, limit.seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@contextmanager
def _from_a_timer(limit: _Limit) -> Iterator[None]:
    """The error arrives when the thread next runs Python code."""
    thread_id = ctypes.c_ulong(threading.get_ident())
    set_pending_error = ctypes.pythonapi.PyThreadState_SetAsyncExc
    timer = threading.Timer(
        limit.seconds, set_pending_error, [thread_id, ctypes.py_object(JobTimeout)]
    )
    timer.daemon = True
    try:
        timer.start()
        yield
    finally:
        timer.cancel()
        timer.join()  # A late error then lands here, and not in what the thread does next.


async def within_limit(awaitable: Awaitable[Any]) -> Any:
    """A coroutine runs on a thread of its own, where only cancelling it has any effect."""
    limit = _current_limit.get()
    if limit is None:
        return await awaitable
    # Not wait_for(): Django would not see the job's language and zone from another task.
    task: Any = asyncio.current_task()
    alarm = asyncio.get_running_loop().call_later(limit.deadline - time.monotonic(), task.cancel)
    try:
        return await awaitable
    except asyncio.CancelledError:
        if time.monotonic() < limit.deadline:
            raise
        limit.expire()
    finally:
        alarm.cancel()
