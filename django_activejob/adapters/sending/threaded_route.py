"""A route for a client that may block for ever. It sends on threads that can be left behind."""
import contextvars
import os
import threading
from contextlib import suppress
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, Callable, Iterator

from django import db

from django_activejob.adapters.sending.circuit_breaker import CircuitBreaker
from django_activejob.adapters.sending.routes import Jobs, Parcel
from django_activejob.core.bell import Bell
from django_activejob.core.calling import call
from django_activejob.core.job import ApplicationJob
from django_activejob.core.thread_state import used_connections


class ThreadedRoute:
    def __init__(self, name: str, send: Callable[[ApplicationJob], Any]) -> None:
        self._send, self._breaker = send, CircuitBreaker(name)

    def parcels(self, jobs: Jobs) -> Iterator[Parcel]:
        for job in jobs:
            yield Parcel([job], partial(self._breaker.call, self._send_in_time, job))

    def _send_in_time(self, job: ApplicationJob, patience: float) -> None:
        send = _Send(partial(contextvars.copy_context().run, call, self._send, job))
        _idle_sender().put(send)
        if not send.done.wait(patience):
            raise TimeoutError(f"No answer came in {patience:g} s.")
        if send.error:
            raise send.error


class _Send:
    def __init__(self, work: Callable[[], object]) -> None:
        self.work, self.done = work, Bell()
        self.error: Exception | None = None


def _idle_sender() -> "SimpleQueue[_Send]":
    """A thread's inbox. Starting one for each job would take as long as sending it."""
    idle = _idle_senders(os.getpid())  # Threads do not survive a fork.
    with suppress(IndexError):
        return idle.pop()
    inbox: SimpleQueue[_Send] = SimpleQueue()
    threading.Thread(target=_keep_sending, args=[inbox, idle], name="sender", daemon=True).start()
    return inbox


@cache
def _idle_senders(pid: int) -> "list[SimpleQueue[_Send]]":
    return []


def _keep_sending(inbox: "SimpleQueue[_Send]", idle: "list[SimpleQueue[_Send]]") -> None:
    while True:
        send = inbox.get()
        try:
            send.work()
        except Exception as error:
            send.error = error
        for alias, connection in used_connections().copy().items():
            with suppress(db.Error):
                connection.close()
            del db.connections[alias]
        idle.append(inbox)
        send.done.ring()
        del send  # Its job may be large.
