"""Enqueue by writing rows."""
from datetime import datetime
from functools import cache, partial
from importlib import import_module
from typing import Any, Sequence

from django_activejob.core.job import ApplicationJob
from django_activejob.core.sending import after_commit
from django_activejob.core.transactions import are_on_the_job_tables, open_transactions


class DatabaseAdapter:
    """Keeps jobs in the project's own database, so a job commits with the data that it is about."""

    follows_transactions = True

    def enqueue(self, job: ApplicationJob) -> None:
        self._write([job])

    def enqueue_at(self, job: ApplicationJob, when: datetime) -> None:
        job.scheduled_at = when
        self._write([job])

    def enqueue_all(self, jobs: Sequence[ApplicationJob]) -> None:
        self._write(jobs)

    def _write(self, jobs: Sequence[ApplicationJob]) -> None:
        inserting = _inserting()
        for job in jobs:
            job.provider_job_id = job.job_id
        insert = partial(inserting.insert, inserting.rows_for(jobs))
        transactions = open_transactions()
        if are_on_the_job_tables(transactions):
            insert()
        else:
            after_commit(transactions, jobs, lambda jobs: inserting.with_a_second_try(insert))


@cache
def _inserting() -> Any:
    """Imported late, since settings.py may import the adapter before models can be defined."""
    return import_module("django_activejob.adapters.database.inserting")
