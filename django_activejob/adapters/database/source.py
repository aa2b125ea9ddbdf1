"""The database's side of ``runjobs``."""
from typing import Collection

from django_activejob.adapters.database import recovery
from django_activejob.adapters.database.queue import DatabaseQueue
from django_activejob.adapters.monitoring.running_jobs import Label
from django_activejob.models import JobRecord
from django_activejob.models.base import job_connection


class DatabaseSource:
    def __str__(self) -> str:
        connection = job_connection()
        return f"the {connection.display_name} database {connection.alias!r}"

    def queue_of(self, worker: int) -> DatabaseQueue:
        return DatabaseQueue(worker)

    def missing_workers(self, patterns: object) -> list[int]:
        return recovery.missing_workers()

    def labels(self, worker: int, tickets: Collection[int]) -> dict[int, Label]:
        rows = JobRecord.objects.filter(pk__in=[ticket for ticket in tickets if ticket > 0])
        found = rows.values_list("pk", "job_id", "job_class", "queue_name")
        return {pk: Label(str(job_id), name, queue) for pk, job_id, name, queue in found}

    recover = staticmethod(recovery.recover)
