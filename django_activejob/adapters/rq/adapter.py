"""The adapter for projects that have django-rq."""
import re
from typing import Any, Iterator, Sequence

from django.core import checks

from django_activejob.adapters.broker import BrokerAdapter
from django_activejob.adapters.extras import part_of
from django_activejob.adapters.sending.routes import Route
from django_activejob.core.job import ApplicationJob
from django_activejob.core.queues import QueuePattern


class RQAdapter(BrokerAdapter):
    """Sends each job to the queue of its name in ``RQ_QUEUES``."""

    name = "rq"
    stops_stuck_jobs = True

    def route_of(self, job: ApplicationJob) -> Route:
        return part_of("rq", "settings").route_to(job.queue_name, job.job_name)

    def provider_id(self, job: ApplicationJob, token: str) -> str:
        """django-rq's lists show little but the id, and its URLs take only these characters."""
        return f"{re.sub(r'[^A-Za-z0-9_.:]', '_', job.job_name)[-80:]}-{token[-24:]}"

    def may_have(self, queue: QueuePattern) -> bool:
        routes = part_of("rq", "settings").all_routes()
        return any(queue.matches_a_brokers_own(name) for route in routes for name in route.queues)

    def sources(self) -> Sequence[Any]:
        return list(map(part_of("rq", "source").RQSource, part_of("rq", "settings").all_routes()))

    def check(self, classes: Sequence[type[ApplicationJob]]) -> Iterator[checks.CheckMessage]:
        return part_of("rq", "settings").check(classes)
