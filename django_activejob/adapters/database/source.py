"""The database's side of ``runjobs``."""
from django_activejob.adapters.database import recovery
from django_activejob.adapters.database.queue import DatabaseQueue
from django_activejob.models.base import job_connection


class DatabaseSource:
    def __str__(self) -> str:
        connection = job_connection()
        return f"the {connection.display_name} database {connection.alias!r}"

    def queue_of(self, worker: int) -> DatabaseQueue:
        return DatabaseQueue(worker)

    def missing_workers(self, patterns: object) -> list[int]:
        return recovery.missing_workers()

    recover = staticmethod(recovery.recover)
