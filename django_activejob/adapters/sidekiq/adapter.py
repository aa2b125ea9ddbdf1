"""The adapter that shares a Redis with Rails apps."""
from typing import Any, Iterator, Sequence

from django.core import checks

from django_activejob.adapters.broker import BrokerAdapter
from django_activejob.adapters.extras import part_of
from django_activejob.adapters.sending.routes import Route
from django_activejob.adapters.sidekiq.options import options_of
from django_activejob.core.job import ApplicationJob
from django_activejob.errors import InvalidOption


class SidekiqAdapter(BrokerAdapter):
    """Writes what Rails writes, to the Redis at ``ACTIVEJOB["REDIS_URL"]``."""

    name = "sidekiq"
    keeps_waiting_jobs = stops_stuck_jobs = True

    def route_of(self, job: ApplicationJob) -> Route:
        options_of(type(job))
        return part_of("sidekiq", "sending").route()

    def provider_id(self, job: ApplicationJob, token: str) -> str:
        return token[-24:]

    def sources(self) -> Sequence[Any]:
        return [part_of("sidekiq", "source").SidekiqSource()]

    def check(self, classes: Sequence[type[ApplicationJob]]) -> Iterator[checks.CheckMessage]:
        part_of("sidekiq", "sending").route()
        for cls in classes:
            try:
                options = options_of(cls)
            except InvalidOption as error:
                yield checks.Error(str(error), id="activejob.E006")
                continue
            if hasattr(cls, "perform") and (options["retry"] or options.get("retry_for")):
                yield checks.Warning(
                    f"{cls.job_name} asks for Sidekiq's retries in sidekiq_options, which only a "
                    "Ruby worker heeds.",
                    hint="Declare them with @retry_on(Exception, attempts=...).",
                    id="activejob.W003",
                )
