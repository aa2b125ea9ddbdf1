"""``atomic = True``: a job's writes and its completion share one transaction."""
import time

from django import db
from django.db import transaction

from django_activejob.adapters.receipts import Store, receipt_for
from django_activejob.core import events
from django_activejob.core.execution import Performer
from django_activejob.core.job import ApplicationJob
from django_activejob.core.outcome import Outcome, State, Superseded
from django_activejob.errors import DatabaseUnavailable
from django_activejob.models import sqlite
from django_activejob.models.base import job_connection


def perform_atomically(perform: Performer, store: Store, job: ApplicationJob) -> object:
    connection = job_connection()
    began_at, commits = None, []
    try:
        with transaction.atomic(using=connection.alias):
            began_at = time.monotonic()
            connection.on_commit(lambda: commits.append(True))
            result = perform(job)
            if job._requested_retry is None:
                if not store(receipt_for(Outcome(job, State.FINISHED, result))):
                    raise Superseded
    except Exception as error:
        if began_at is None and isinstance(error, (db.OperationalError, db.InterfaceError)):
            job._load_error = DatabaseUnavailable(f"Its transaction could not begin: {error}")
        if not commits:
            raise
        events.side_error(job, "hook_failed", "one of its on_commit hooks", error)
    finally:
        if began_at is not None:
            sqlite.give_way(connection, held_for=time.monotonic() - began_at)
    return result
