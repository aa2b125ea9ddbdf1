"""Raise JobTimeout in a job that runs past its ``timeout``."""
import asyncio
import signal
import threading
import time
from contextvars import ContextVar
from traceback import walk_stack
from types import FrameType
from typing import Any, Awaitable, Callable

from asgiref.sync import async_to_sync
from django import db

from django_activejob.core.alarms import alarm_clock
from django_activejob.core.interrupts import BAD_MOMENT_LASTS, is_fragile, raise_in
from django_activejob.errors import JobTimeout

# How long a cancelled coroutine has to end, before the thread that waits for it is interrupted.
CANCELLING_TAKES = 0.5

_current_limit: ContextVar["TimeLimit | None"] = ContextVar("job time limit", default=None)


class TimeLimit:
    """Interrupts the thread that made it.

    The main thread gets a signal, which also ends a blocking call. Any other gets the error when it
    next runs Python code. A database driver in C heeds neither, so ``unblock`` is then called from
    another thread, with the time at which the error was raised.
    """

    def __init__(self, seconds: float, unblock: Callable[[float], None]) -> None:
        self.seconds = min(seconds, threading.TIMEOUT_MAX)
        self.deadline = self._interrupts_at = time.monotonic() + self.seconds
        self._unblock = unblock
        self._thread_id = threading.get_ident()
        is_main = threading.current_thread() is threading.main_thread()
        self._by_signal = is_main and hasattr(signal, "SIGALRM")
        self._is_armed = True
        self._was_signalled = False
        self._ringing = threading.Lock()

    def run(self, work: Callable[[], Any]) -> Any:
        token = _current_limit.set(self)
        previous = signal.signal(signal.SIGALRM, self._on_signal) if self._by_signal else None
        try:
            try:
                self._interrupt_at(self.deadline)
                return work()
            finally:
                self._disarm()
        except JobTimeout as error:
            error.args = error.args or self._error().args  # From a thread, it has none.
            raise
        except db.Error as error:
            if time.monotonic() < self.deadline:
                raise
            raise self._error() from error  # Its query was cut short.
        finally:
            self._disarm()  # Again, since the error may have landed in the first call.
            if self._by_signal:  # By default, a signal that is still on its way would be fatal.
                signal.signal(signal.SIGALRM, previous or self._on_signal)
            _current_limit.reset(token)

    def wait_for(self, awaitable: Awaitable[Any]) -> Any:
        """A coroutine runs on a thread of its own, where only cancelling it has any effect."""
        ended = threading.Event()
        self._interrupt_at(self.deadline + CANCELLING_TAKES)
        try:
            return async_to_sync(self._cancel_in_time)(awaitable, ended)
        except JobTimeout:
            self._disarm()
            ended.wait()  # Or its retry could start while it still ran.
            raise
        finally:
            self._interrupt_at(self.deadline)

    async def _cancel_in_time(self, awaitable: Awaitable[Any], ended: threading.Event) -> Any:
        # Not wait_for(): Django would not see the job's language and zone from another task.
        task: Any = asyncio.current_task()
        alarm = asyncio.get_running_loop().call_later(self.deadline - time.monotonic(), task.cancel)
        try:
            return await awaitable
        except asyncio.CancelledError:
            if time.monotonic() < self.deadline:
                raise
            raise self._error() from None
        finally:
            alarm.cancel()
            ended.set()

    def _interrupt_at(self, moment: float) -> None:
        if self._is_armed:
            self._interrupts_at = moment
            alarm_clock().set(self._ring, moment)
            if self._by_signal:  # Zero would turn it off.
                signal.setitimer(signal.ITIMER_REAL, max(moment - time.monotonic(), 1e-6))

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if not self._is_armed or self._was_signalled:
            return
        if frame is None or not (is_fragile(frame) or _is_in_the_handler(frame)):
            self._was_signalled = True
            raise self._error()
        self._try_again_shortly()

    def _error(self) -> JobTimeout:
        return JobTimeout(f"The job ran past its timeout of {self.seconds:g} s.")

    def _ring(self) -> None:
        with self._ringing:
            if not self._is_armed:
                return
            raised_at = self._interrupts_at if self._was_signalled else time.monotonic()
            if self._by_signal:
                # The timer's signal needs no GIL, but it may go to any thread, and wake only that.
                signal.pthread_kill(self._thread_id, signal.SIGALRM)
            elif not raise_in(self._thread_id, JobTimeout, lambda: self._is_armed):
                self._try_again_shortly()
                return
            self._unblock(raised_at)

    def _try_again_shortly(self) -> None:
        self._interrupt_at(time.monotonic() + BAD_MOMENT_LASTS)

    def _disarm(self) -> None:
        if self._by_signal:
            signal.setitimer(signal.ITIMER_REAL, 0)
        with self._ringing:  # A late error then lands here, and not in what the thread does next.
            self._is_armed = False
        alarm_clock().cancel(self._ring)


def _is_in_the_handler(frame: FrameType) -> bool:
    """A second signal cannot see where the first has landed."""
    return any(each.f_code is TimeLimit._on_signal.__code__ for each, _ in walk_stack(frame))


def wait_for(awaitable: Awaitable[Any]) -> Any:
    """asgiref sends the coroutine's sync_to_async calls back to this thread and its connections."""
    limit = _current_limit.get()
    return limit.wait_for(awaitable) if limit else async_to_sync(_await)(awaitable)


async def _await(awaitable: Awaitable[Any]) -> Any:
    return await awaitable
