"""The lists of jobs that a person pages through, each read in a bounded time."""
from dataclasses import dataclass
from datetime import timedelta
from typing import Sequence

from django.db.models import Model, Q, QuerySet

from django_activejob.core import clock
from django_activejob.models import JobRecord, State
from django_activejob.models.locking import along_index, unplanned
from django_activejob.operations import finding
from django_activejob.operations.counting import rows_in
from django_activejob.operations.related import Subject, jobs_about
from django_activejob.operations.scanning import FAR, NEAR, Found, scan

ROWS_SAMPLED = 5000
MOST_SHARING_AN_ID = 50

_UNFINISHED_OR_FAILED = (
    State.FAILED,
    State.RUNNING,
    State.RETRYING,
    State.BLOCKED,
    State.QUEUED,
    State.SCHEDULED,
)


@dataclass(frozen=True)
class Selection:
    """None stands for any."""

    state: str | None = None
    queue_name: str | None = None
    job_class: str | None = None
    error_class: str | None = None
    within: timedelta | None = None  # Of now: when a job ended or, if it has not, when it is due.
    text: str = ""  # A job id, a record, or words of a class or an error.

    def find(self) -> Found:
        if by_id := self._having_the_id():
            return Found(dict.fromkeys(by_id, 1))
        if subject := Subject.typed(self.text):
            return jobs_about(subject, self._lists(), self._filters(), FAR)
        return scan(self._lists(), self._filters() & finding.mentioning(self.text), FAR)

    def all_rows(self) -> QuerySet:
        """To act on. It covers the whole table, except in a search for a record."""
        rows = rows_in(self.state).filter(self._filters())
        if self._having_the_id() or Subject.typed(self.text):
            return rows.filter(pk__in=list(self.find().rows))
        return rows.filter(finding.mentioning(self.text))

    def choices(self) -> list[set[str]]:
        """The queues, the classes and the errors that its state's first rows have."""
        sample = rows_in(self.state).values_list("queue_name", "job_class", "error_class")
        rows = along_index(sample[:ROWS_SAMPLED])
        return [{row[column] for row in rows} - {""} for column in range(3)]

    def _lists(self) -> list[QuerySet]:
        rows = rows_in(self.state)
        if self.state != State.QUEUED or self.queue_name is None:
            return [rows]
        # The index leads straight to a queue's free rows, past any backlog in other queues.
        free = rows.filter(worker=None, queue_name=self.queue_name)
        return [rows.filter(worker__lte=JobRecord.ELSEWHERE), free]

    def _filters(self) -> Q:
        names = ("queue_name", "job_class", "error_class")
        condition = Q(
            **{name: value for name in names if (value := getattr(self, name)) is not None}
        )
        if self.within is None:
            return condition
        span = clock.now() - self.within, clock.now() + self.within
        return condition & (
            Q(finished_at__range=span) | Q(finished_at=None, scheduled_at__range=span)
        )

    def _having_the_id(self) -> list[int]:
        if (has_id := finding.having_id(self.text)) is None:
            return []
        others = self._filters() & (Q(state=self.state) if self.state else Q())
        rows = JobRecord.objects.filter(has_id, unplanned(others) if others else Q())
        return list(rows.values_list("pk", flat=True)[:MOST_SHARING_AN_ID])


def related_to(instance: Model) -> Found:
    """The unfinished and failed jobs that have it as an argument."""
    return jobs_about(Subject.of(instance), list(map(rows_in, _UNFINISHED_OR_FAILED)), Q(), NEAR)


def summaries(pks: Sequence[int]) -> list[JobRecord]:
    """In that order, and without their long texts."""
    records = JobRecord.objects.defer("payload", "encoded_result").in_bulk(pks)
    return [records[pk] for pk in pks if pk in records]
