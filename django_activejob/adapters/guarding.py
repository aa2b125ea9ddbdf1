"""A route for a client that may block for ever. It sends on threads that can be left behind."""
import contextvars
import os
import threading
from contextlib import suppress
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, Callable, Iterator

from django import db

from django_activejob.adapters.breaker import Breaker
from django_activejob.adapters.routes import Jobs, Parcel
from django_activejob.core.bell import Bell
from django_activejob.core.calling import call
from django_activejob.core.job import ApplicationJob
from django_activejob.core.locals import used_connections


class GuardedRoute:
    def __init__(self, name: str, send: Callable[[ApplicationJob], Any]) -> None:
        self._send, self._breaker = send, Breaker(name)

    def parcels(self, jobs: Jobs) -> Iterator[Parcel]:
        for job in jobs:
            yield Parcel([job], partial(self._breaker.call, self._send_in_time, job))

    def _send_in_time(self, job: ApplicationJob, patience: float) -> None:
        errand = _Errand(partial(contextvars.copy_context().run, call, self._send, job))
        _idle_courier().put(errand)
        if not errand.done.wait(patience):
            raise TimeoutError(f"No answer came in {patience:g} s.")
        if errand.error:
            raise errand.error


class _Errand:
    def __init__(self, work: Callable[[], object]) -> None:
        self.work, self.done = work, Bell()
        self.error: Exception | None = None


def _idle_courier() -> "SimpleQueue[_Errand]":
    """A thread's inbox. Starting one for each job would take as long as sending it."""
    idle = _idle_couriers(os.getpid())  # Threads do not survive a fork.
    with suppress(IndexError):
        return idle.pop()
    inbox: SimpleQueue[_Errand] = SimpleQueue()
    threading.Thread(target=_run_errands, args=[inbox, idle], name="sender", daemon=True).start()
    return inbox


@cache
def _idle_couriers(pid: int) -> "list[SimpleQueue[_Errand]]":
    return []


def _run_errands(inbox: "SimpleQueue[_Errand]", idle: "list[SimpleQueue[_Errand]]") -> None:
    while True:
        errand = inbox.get()
        try:
            errand.work()
        except Exception as error:
            errand.error = error
        for alias, connection in used_connections().copy().items():
            with suppress(db.Error):
                connection.close()
            del db.connections[alias]
        idle.append(inbox)
        errand.done.ring()
        del errand  # Its job may be large.
