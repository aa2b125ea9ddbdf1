"""The way from a sender to one broker."""
import contextvars
import threading
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import Any, Callable, Iterator, NamedTuple, Protocol, Sequence

from django import db

from django_activejob.adapters.batching import batches
from django_activejob.adapters.breaker import Breaker
from django_activejob.core import clock
from django_activejob.core.calling import call
from django_activejob.core.job import ApplicationJob
from django_activejob.errors import BrokerUnavailable

# How many seconds a broker has to answer. A worker can afford more than a caller can.
CALLERS_PATIENCE, WORKERS_PATIENCE = 1.5, 4.0

Jobs = Sequence[ApplicationJob]


class Parcel(NamedTuple):
    """Jobs that go in one request. ``send`` takes the patience, and may raise BrokerUnavailable."""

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
    may_go_on: Callable[[Jobs], bool] = bool,
    note_as_sent: Callable[[Jobs], object] = len,
) -> Unsent | None:
    """In order, until a request fails. ``may_go_on`` is asked before each, about those left."""
    for parcel in route.parcels(jobs):
        if not may_go_on(jobs):
            break
        jobs = jobs[len(parcel.jobs) :]
        try:
            parcel.send(patience)
        except BrokerUnavailable as error:
            return Unsent(parcel.jobs, jobs, error)
        note_as_sent(parcel.jobs)
    return None


class GuardedRoute:
    """For a client that may block for ever: it sends on a thread that can be left behind."""

    def __init__(self, name: str, send: Callable[[Jobs], Any], jobs_per_request: int = 1) -> None:
        self._send, self._jobs_per_request = send, jobs_per_request
        self._breaker = Breaker(name)

    def parcels(self, jobs: Jobs) -> Iterator[Parcel]:
        for batch in batches(jobs, lambda job: 0, self._jobs_per_request):
            yield Parcel(batch, partial(self._breaker.call, self._send_in_time, batch))

    def _send_in_time(self, jobs: Jobs, patience: float) -> None:
        sent: Future[None] = Future()
        work = partial(contextvars.copy_context().run, self._send_and_tell, jobs, sent)
        threading.Thread(target=work, name="job sender", daemon=True).start()
        if wait([sent], patience).not_done:
            raise TimeoutError(f"No answer came in {patience:g} s.")
        sent.result()

    def _send_and_tell(self, jobs: Jobs, sent: "Future[None]") -> None:
        try:
            call(self._send, jobs)
            sent.set_result(None)
        except Exception as error:
            sent.set_exception(error)
        with suppress(db.Error):
            db.connections.close_all()
