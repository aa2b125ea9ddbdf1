import sys
from contextlib import suppress
from importlib import import_module
from typing import Iterator

from django.apps import AppConfig
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import request_started
from django.db import connections
from django.db.backends.signals import connection_created
from django.utils.translation import gettext_lazy as _


class ActiveJobConfig(AppConfig):
    name = "django_activejob"
    label = "activejob"
    verbose_name = _("Background jobs")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from django_activejob import checks  # noqa: F401 (registers them)
        from django_activejob.core import registry, settings_privacy
        from django_activejob.models import sqlite

        connection_created.connect(sqlite.prepare_connection)
        for connection in connections.all():
            if connection.connection is not None:  # Another app has run a query already.
                sqlite.prepare_connection(connection)
        registry.discover()
        for name in _modules_needed_early():
            import_module(f"django_activejob.{name}")
        settings_privacy.mask_broker_urls_in_error_reports()
        request_started.connect(_start_async_adapter)


def _modules_needed_early() -> Iterator[str]:
    """The rest of the package is imported when it is first used."""
    if settings.EMAIL_BACKEND.startswith("django_activejob."):  # So that its queue is served.
        yield "mail"
    if sys.modules.get("celery"):  # As it is in a worker, which has to know the task.
        yield "adapters.celery.task"
    if sys.modules.get("django_rq") and "rqworker" in sys.argv:  # It forks anew for each job.
        yield from ("adapters.rq.rqworker", "flow.wiring")


def _start_async_adapter(**kwargs: object) -> None:
    """So that what was waiting when the server was restarted, or is retried by hand, runs."""
    from django_activejob.adapters import AsyncAdapter, choice

    request_started.disconnect(_start_async_adapter)
    with suppress(ImproperlyConfigured):  # That is for the system checks to report.
        for adapter in choice.brokers_in_use():
            if isinstance(adapter, AsyncAdapter):
                adapter.start()
