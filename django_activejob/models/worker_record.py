"""One row for each worker process, kept alive by its supervisor's heartbeat."""
from typing import Any

from django.db import models

from django_activejob.models.base import JobTableManager
from django_activejob.models.fields import AnyTextField, NameField, UTCDateTimeField


class DatabaseClock(models.Func):
    """Seconds since 1970 on the database's clock, which is the one that all hosts share."""

    output_field: Any = models.FloatField()
    templates = {
        "postgresql": "EXTRACT(EPOCH FROM CLOCK_TIMESTAMP())",
        "mysql": "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) / 1e6)",
        "sqlite": "((JULIANDAY('now') - 2440587.5) * 86400)",
    }

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **kwargs: Any) -> Any:
        return self.templates[connection.vendor], []


class WorkerRecord(models.Model):
    id = models.BigIntegerField(primary_key=True)
    hostname = NameField(max_length=190)
    pid = models.IntegerField()
    queues = AnyTextField()
    threads = models.IntegerField()
    started_at = UTCDateTimeField()
    heartbeat = models.FloatField()
    lost_after = models.FloatField()  # Its own setting, which a deploy may change for the others.
    is_fetching = models.BooleanField(default=False)
    megabytes = models.IntegerField(null=True)

    objects = JobTableManager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.hostname}:{self.pid}"

    @staticmethod
    def is_alive() -> models.Q:
        return models.Q(heartbeat__gte=DatabaseClock() - models.F("lost_after"))
