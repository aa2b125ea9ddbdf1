"""Raise JobCancelled in a job that a person has cancelled, as a timeout would be raised."""
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from traceback import walk_stack
from types import FrameType
from typing import TYPE_CHECKING, Any, Callable

from asgiref.sync import SyncToAsync

from django_activejob.core.execution import perform_with_callbacks
from django_activejob.core.interrupts import BAD_MOMENT_LASTS, is_fragile, raise_in
from django_activejob.errors import JobCancelled

if TYPE_CHECKING:
    from django_activejob.core.job import ApplicationJob

# Hardly any program uses it, and one that comes late is ignored.
_SIGNAL = getattr(signal, "SIGURG", None)
LONGEST_PAUSE = 0.1


class Canceller:
    """Lets other threads stop the jobs of the thread that made it. Until then it costs nothing.

    ``unblock`` is as for a ``TimeLimit``. ``note_stop`` is told when a cancelled job has stopped.
    """

    _signalled: "Canceller | None" = None

    def __init__(self, unblock: Callable[[float], None], note_stop: Callable[[], None]) -> None:
        self.note_stop = note_stop
        self.job: "ApplicationJob | None" = None  # While it may be interrupted.
        self._unblock = unblock
        self._thread_id = threading.get_ident()
        self._signal = _SIGNAL if threading.current_thread() is threading.main_thread() else None
        self._interrupted: "ApplicationJob | None" = None
        if self._signal:
            _listen(self._signal, os.getpid())

    def perform(self, job: "ApplicationJob") -> Any:
        try:
            self.job = job
            result = perform_with_callbacks(job)
        finally:
            self.job = None
            if job._is_cancelled:
                self.note_stop()
        if job._is_cancelled:  # It may have caught the error, and left its work half done.
            raise JobCancelled
        return result

    def cancel(self, job: "ApplicationJob") -> None:
        """Returns at once. The job gets the error only once, so that it can clean up."""
        if self.job is job and not job._is_cancelled:
            job._is_cancelled = True
            threading.Thread(target=self._stop, args=[job], name="canceller", daemon=True).start()

    def _stop(self, job: "ApplicationJob") -> None:
        if (cancel_coroutine := job._cancel_coroutine) and not self._is_serving_a_coroutine():
            with suppress(RuntimeError):  # It has just ended.
                cancel_coroutine()
                return
        pause = BAD_MOMENT_LASTS
        while self._is_to_be_interrupted(job):
            raised_at = time.monotonic()
            if self._signal:
                Canceller._signalled = self
                signal.pthread_kill(self._thread_id, self._signal)
                self._unblock(raised_at)
                pause = min(pause * 2, LONGEST_PAUSE)
            elif raise_in(self._thread_id, JobCancelled, lambda: self.job is job):
                self._interrupted = job
                self._unblock(raised_at)
            time.sleep(pause)

    def _is_serving_a_coroutine(self) -> bool:
        """In a call through ``sync_to_async``, from which the error reaches the coroutine."""
        frames = walk_stack(sys._current_frames().get(self._thread_id))
        return any(frame.f_code is SyncToAsync.thread_handler.__code__ for frame, _ in frames)

    def _on_signal(self, frame: FrameType | None) -> None:
        job = self.job
        if job and self._is_to_be_interrupted(job) and not (frame and is_fragile(frame)):
            self._interrupted = job
            raise JobCancelled

    def _is_to_be_interrupted(self, job: "ApplicationJob") -> bool:
        return self.job is job and job._is_cancelled and self._interrupted is not job


@cache
def _listen(number: int, pid: int) -> None:
    """Once in each process, since setting a handler takes as long as a quick job."""

    def handle(number: int, frame: FrameType | None) -> None:
        if Canceller._signalled:
            Canceller._signalled._on_signal(frame)

    signal.signal(number, handle)
