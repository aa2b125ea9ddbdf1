"""The way from a sender to one broker."""
from typing import Callable, Iterator, NamedTuple, Protocol, Sequence

from django_activejob.core import clock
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


class Sender(Protocol):
    """One who keeps rows for the jobs."""

    def may_go_on(self, jobs: Jobs, sent: int) -> bool:
        """Asked before each request."""

    def note_as_sent(self, jobs: Jobs) -> None:
        ...


def is_early(job: ApplicationJob) -> bool:
    return job.scheduled_at is not None and job.scheduled_at > clock.now()


def send_along(
    route: Route, jobs: Jobs, patience: float, sender: Sender | None = None
) -> Unsent | None:
    """In order, until a request fails."""
    sent = 0
    for parcel in route.parcels(jobs):
        if sender and not sender.may_go_on(jobs, sent):
            break
        sent += len(parcel.jobs)
        try:
            parcel.send(patience)
        except BrokerUnavailable as error:
            return Unsent(parcel.jobs, jobs[sent:], error)
        if sender:
            sender.note_as_sent(parcel.jobs)
    return None
