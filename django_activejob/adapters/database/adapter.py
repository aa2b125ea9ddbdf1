"""Enqueue by writing rows."""
from contextlib import suppress
from datetime import datetime
from typing import Sequence

from django import db

from django_activejob import conf
from django_activejob.core.job import ApplicationJob
from django_activejob.core.sending import after_commit
from django_activejob.core.transactions import open_transactions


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
        # Imported late, since settings.py may import this class before models can be defined.
        from django_activejob.adapters.database import inserting

        rows = inserting.rows_for(jobs)
        transactions = open_transactions()
        if all(each.alias == conf.get("DATABASE") for each in transactions):
            inserting.insert(rows)
            return

        def insert_after_commit(jobs: object) -> None:
            try:
                inserting.insert(rows)
            except (db.OperationalError, db.InterfaceError):
                # The caller cannot try again, and an idle connection may just have been dropped.
                with suppress(db.Error):
                    db.connections[conf.get("DATABASE")].close()
                inserting.insert(rows)

        after_commit(transactions, jobs, insert_after_commit)
