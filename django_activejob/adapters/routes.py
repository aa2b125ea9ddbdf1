"""The way from a sender to one broker."""
import contextvars
import threading
from collections import deque
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import Any, Callable, Iterator, NamedTuple, Protocol, Sequence

from django import db

from django_activejob.adapters.breaker import Breaker
from django_activejob.core import clock
from django_activejob.core.calling import call
from django_activejob.core.job import ApplicationJob
from django_activejob.errors import BrokerUnavailable

# How many seconds a broker has to answer. A worker can afford more than a caller can.
CALLERS_PATIENCE, WORKERS_PATIENCE = 1.5, 4.0

Jobs = Sequence[ApplicationJob]


class Parcel(NamedTuple):
    """Jobs that go in one request, all or none.

    ``send`` takes the patience, and may raise BrokerUnavailable.
    """

    jobs: Jobs
    send: Callable[[float], object]


class Route(Protocol):
    def parcels(self, jobs: Jobs) -> Iterator[Parcel]:
        ...


class Unsent(NamedTuple):
    refused: Jobs  # Those in the request that failed.
    untried: Jobs
    error: BrokerUnavailable

    @property
    def jobs(self) -> Jobs:
        return [*self.refused, *self.untried]


def is_early(job: ApplicationJob) -> bool:
    return job.scheduled_at is not None and job.scheduled_at > clock.now()


def send_along(
    route: Route,
    jobs: Jobs,
    patience: float,
    may_go_on: Callable[[Jobs], bool] = lambda jobs: True,
    note_as_sent: Callable[[Jobs], None] = lambda jobs: None,
) -> Unsent | None:
    """In order, until a request fails. ``may_go_on`` is asked before each, about those left."""
    left = deque(jobs)
    for parcel in route.parcels(jobs):
        if not may_go_on(left):
            break
        for _ in parcel.jobs:
            left.popleft()
        try:
            parcel.send(patience)
        except BrokerUnavailable as error:
            return Unsent(parcel.jobs, left, error)
        note_as_sent(parcel.jobs)
    return None


class GuardedRoute:
    """For a client that may block for ever: it sends on a thread that can be left behind."""

    def __init__(self, name: str, send: Callable[[ApplicationJob], Any]) -> None:
        self._send, self._breaker = send, Breaker(name)

    def parcels(self, jobs: Jobs) -> Iterator[Parcel]:
        for job in jobs:
            yield Parcel([job], partial(self._breaker.call, self._send_in_time, job))

    def _send_in_time(self, job: ApplicationJob, patience: float) -> None:
        sent: Future[None] = Future()
        work = partial(contextvars.copy_context().run, self._send_and_tell, job, sent)
        threading.Thread(target=work, name="job sender", daemon=True).start()
        if wait([sent], patience).not_done:
            raise TimeoutError(f"No answer came in {patience:g} s.")
        sent.result()

    def _send_and_tell(self, job: ApplicationJob, sent: "Future[None]") -> None:
        try:
            call(self._send, job)
            sent.set_result(None)
        except Exception as error:
            sent.set_exception(error)
        with suppress(db.Error):
            db.connections.close_all()
