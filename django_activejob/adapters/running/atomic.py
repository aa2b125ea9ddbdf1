"""``atomic = True``: a job's writes and its completion share one transaction."""
from django import db
from django.db import transaction

from django_activejob.adapters.storing.receipts import Store, receipt_for
from django_activejob.arguments.records import answers
from django_activejob.core import events, failures
from django_activejob.core.execution import Performer
from django_activejob.core.job import ApplicationJob
from django_activejob.core.outcome import Outcome, State, Superseded
from django_activejob.errors import DatabaseUnavailable
from django_activejob.models.base import job_connection

# A job can be the cause itself, as when the server ends transactions that last too long.
MOST_LOST_COMMITS = 3


def perform_atomically(perform: Performer, store: Store, job: ApplicationJob) -> object:
    connection = job_connection()
    driver, has_performed, commits = None, False, []
    try:
        with transaction.atomic(using=connection.alias):
            driver = connection.connection
            connection.on_commit(lambda: commits.append(True))
            result = perform(job)
            has_performed = True
            outcome = Outcome(job, State.FINISHED, result)
            if job._requested_retry:
                failures.schedule_retry(outcome, job._requested_retry)
            if not store(receipt_for(outcome)):
                raise Superseded
    except Exception as error:
        if commits:
            events.side_error(job, "hook_failed", "one of its on_commit hooks", error)
            return result
        if isinstance(error, (db.OperationalError, db.InterfaceError)):
            if driver is None:
                job._load_error = DatabaseUnavailable(f"Its transaction could not begin: {error}")
            elif has_performed and not (connection.connection is driver and answers(connection)):
                if failures.count_failure(job, "lost commit") <= MOST_LOST_COMMITS:
                    job._load_error = DatabaseUnavailable(f"Its commit was cut off: {error}")
        raise
    return result
