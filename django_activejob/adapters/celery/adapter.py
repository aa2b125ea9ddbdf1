"""The adapter for projects that have Celery."""
import uuid
from typing import Any, Iterator, Sequence

from django.core import checks

from django_activejob.adapters.broker import BrokerAdapter
from django_activejob.adapters.extras import part_of
from django_activejob.adapters.sending.routes import Route
from django_activejob.core.job import ApplicationJob


class CeleryAdapter(BrokerAdapter):
    """Sends each job as one task. The queue ``default`` is the app's ``task_default_queue``."""

    name = "celery"

    def route_of(self, job: ApplicationJob) -> Route:
        return part_of("celery", "sending").route_to(job.queue_name, job.job_name)

    def provider_id(self, job: ApplicationJob, token: str) -> str:
        return str(uuid.UUID(token))

    def backlogs(self) -> Sequence[Any]:
        return [part_of("celery", "backlog").CeleryBacklog()]

    def consumer(self) -> Any:
        return part_of("celery", "consumer").CeleryConsumer()

    def check(self, classes: Sequence[type[ApplicationJob]]) -> Iterator[checks.CheckMessage]:
        return part_of("celery", "app").check(classes)
