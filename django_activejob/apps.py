from django.apps import AppConfig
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
        from django_activejob.core import registry
        from django_activejob.models import sqlite

        connection_created.connect(sqlite.prepare_connection)
        for connection in connections.all():
            if connection.connection is not None:  # Another app has run a query already.
                sqlite.prepare_connection(connection)
        registry.discover()
