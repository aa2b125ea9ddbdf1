"""The base of the adapters that hand due jobs to a broker, and keep all others in the database."""
import asyncio
import os
from datetime import datetime
from importlib import import_module
from typing import Any, Iterator, Sequence

from django.core.checks import CheckMessage
from django.core.exceptions import ImproperlyConfigured, SynchronousOnlyOperation
from django.utils.functional import cached_property

from django_activejob.adapters.sending.routes import Route
from django_activejob.adapters.sending.threaded_route import ThreadedRoute
from django_activejob.core.job import ApplicationJob
from django_activejob.core.queues import QueuePattern


class BrokerAdapter:
    """Write ``send``, and a consumer that passes what was sent to ``ApplicationJob.execute``::

        class ListAdapter(BrokerAdapter):
            def send(self, job):
                client.lpush("jobs", json.dumps(job.serialize()))

    Waits, retries, transactions and outages are then taken care of.
    """

    follows_transactions = True
    honours_priority = False

    # The rest of the attributes, and all methods but ``send``, are for the package's own adapters.
    name = ""  # Of the adapter, and of its extra.
    keeps_waiting_jobs = False
    stops_stuck_jobs = False

    def send(self, job: ApplicationJob) -> None:
        """Give the broker a job that is due. If this raises or hangs, the job is sent again."""
        raise NotImplementedError(f"{type(self).__name__} needs a send(job) method.")

    def enqueue(self, job: ApplicationJob) -> None:
        self.enqueue_all([job])

    def enqueue_at(self, job: ApplicationJob, when: datetime) -> None:
        job.scheduled_at = when
        self.enqueue_all([job])

    def enqueue_all(self, jobs: Sequence[ApplicationJob]) -> None:
        # It may need the database, and should not first say so in an outage.
        if asyncio._get_running_loop() and not os.environ.get("DJANGO_ALLOW_ASYNC_UNSAFE"):
            raise SynchronousOnlyOperation
        self._outbox.accept(self, jobs)

    def route_of(self, job: ApplicationJob) -> Route:
        """Raises ImproperlyConfigured or ActiveJobError if the job could never be sent."""
        return self._only_route

    def provider_id(self, job: ApplicationJob, token: str) -> str:
        """The broker's name for one delivery. The token is 32 hex digits that stand for it."""
        return job.job_id

    def may_have(self, queue: QueuePattern) -> bool:
        return True

    def sources(self) -> Sequence[Any]:
        """Those from which our own worker fetches."""
        return []

    def backlogs(self) -> Sequence[Any]:
        """Those that an operator can look into."""
        return self.sources()

    def consumer(self) -> Any:
        """A worker of the broker's own, for ``runjobs`` to supervise."""

    def check(self, classes: Sequence[type[ApplicationJob]]) -> Iterator[CheckMessage]:
        """System checks for the project, and for those of its job classes that use this adapter."""
        yield from ()

    @cached_property
    def _only_route(self) -> Route:
        if type(self).send is BrokerAdapter.send:
            raise ImproperlyConfigured(f"{type(self).__name__} needs a send(job) method.")
        return ThreadedRoute(type(self).__name__, self.send)

    @cached_property
    def _outbox(self) -> Any:
        # Imported late, since settings.py may import this class before models can be defined.
        return import_module("django_activejob.adapters.sending.outbox")
