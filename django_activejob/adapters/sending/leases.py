"""A sender's right to rows, so that no two senders send one job.

Each write here compares the lease first, so it changes nothing once a worker has the job.
"""
from datetime import datetime, timedelta

from django.db.models import QuerySet

from django_activejob.adapters.database import notices
from django_activejob.adapters.sending.routes import Jobs, Route, Unsent, send_along
from django_activejob.adapters.storing.receipts import as_uuid
from django_activejob.batching import MOST_PARAMETERS, chunks
from django_activejob.core import clock, payloads
from django_activejob.core.job import ApplicationJob
from django_activejob.models import Attempt, JobRecord
from django_activejob.models.base import job_connection
from django_activejob.models.fields import time_for_column
from django_activejob.text import class_path

# How much longer than a send a new lease lasts, and the least that must be left before one.
SPARE, LEAST_SPARE = timedelta(seconds=3), timedelta(seconds=1)

_TABLE = JobRecord._meta.db_table


class Lease:
    """Mostly plain SQL, since it is part of each enqueue in a transaction."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self.until = self._fresh_end()

    def send(self, route: Route, jobs: Jobs) -> Unsent | None:
        """Send leased jobs, and note in their rows that they were. The unsent stay leased."""
        return send_along(route, jobs, self._patience, sender=self)

    def release(self, jobs: Jobs) -> None:
        self._write(f"UPDATE {_TABLE} SET leased_until = NULL", jobs)

    def hand_to_the_database_queue(self, jobs: Jobs) -> None:
        self._write(f"UPDATE {_TABLE} SET worker = NULL", jobs)
        if jobs:
            notices.announce(job_connection())

    def set_aside(self, unsent: Unsent, rest: timedelta) -> None:
        """The refused rest longer, so that one which is at fault does not hold up the others."""
        why = {"error_class": class_path(type(unsent.error)), "error_message": str(unsent.error)}
        for jobs, wait in [(unsent.refused, rest * 1.5), (unsent.untried, rest)]:
            self._rows(jobs).update(
                worker=JobRecord.REFUSED, leased_until=clock.now() + wait, **why
            )

    def note_as_sent(self, jobs: Jobs) -> None:
        gone = [job for job in jobs if not _keeps_row(job)]
        if failed_here := [job for job in gone if job.executions]:  # Another program's.
            Attempt.objects.filter(record__in=self._rows(failed_here)).delete()
        self._write(f"DELETE FROM {_TABLE}", gone)
        kept = list(filter(_keeps_row, jobs))
        self._write(f"UPDATE {_TABLE} SET worker = {JobRecord.ELSEWHERE}", kept)

    def may_go_on(self, jobs: Jobs, sent: int) -> bool:
        """If another sender has taken some, the others are left for it too."""
        if self.until - clock.now() > timedelta(seconds=self._patience) + LEAST_SPARE:
            return True
        until = self._fresh_end()
        renewed = self._write(f"UPDATE {_TABLE} SET leased_until = %s", jobs[sent:], until)
        self.until = until
        return renewed == len(jobs) - sent

    def _rows(self, jobs: Jobs) -> QuerySet:
        held = JobRecord.objects.filter(worker=JobRecord.UNSENT, leased_until=self.until)
        return held.filter(job_id__in=[job.job_id for job in jobs])

    def _fresh_end(self) -> datetime:
        return clock.now() + timedelta(seconds=self._patience) + SPARE

    def _write(self, statement: str, jobs: Jobs, *times: datetime) -> int:
        connection, count = job_connection(), 0
        moments = [time_for_column(each, connection) for each in (*times, self.until)]
        for batch in chunks(jobs, MOST_PARAMETERS):
            with connection.cursor() as cursor:
                cursor.execute(
                    f"{statement} WHERE worker = {JobRecord.UNSENT} AND leased_until = %s "
                    f"AND job_id IN ({', '.join(['%s'] * len(batch))})",
                    [*moments, *(as_uuid(job.job_id).hex for job in batch)],
                )
                count += cursor.rowcount
        return count


def _keeps_row(job: ApplicationJob) -> bool:
    return payloads.HAS_RECORD in payloads.of(job)
