"""What is failing, why, since when and how many."""
from datetime import datetime
from typing import NamedTuple

from django.db.models import F

from django_activejob.models import JobRecord, State
from django_activejob.models.bounded_reads import Reach, as_utc, read_window
from django_activejob.operations.browsing import summaries
from django_activejob.operations.counting import counted_as, rows_in

MOST_CAUSES = 200

# A failed job has its last error's time. One that awaits a retry has only that of its next run.
_TIMES = {
    State.FAILED: ("finished_at", "finished_at", "MAX"),
    State.RETRYING: ("enqueued_at", "scheduled_at", "MIN"),
}
_GROUPS = f"""SELECT job_class, error_class, COUNT(*), MIN(early), {{}}(late), MAX(id) FROM {{{{}}}}
    GROUP BY job_class, error_class ORDER BY 3 DESC, 1, 2 LIMIT {MOST_CAUSES + 1}"""


class Cause(NamedTuple):
    job_class: str
    error_class: str
    jobs: int
    first: datetime | None  # When the first of them failed, or was enqueued if they are retrying.
    last: datetime | None  # When the last of them failed, or when the next is retried.
    sample: JobRecord | None


class Causes(NamedTuple):
    state: str
    largest: list[Cause]
    has_more: bool
    rows_read: int | None  # If there are more rows.


def causes_of(state: State, reach: Reach, most: int = MOST_CAUSES) -> Causes:
    early, late, extreme = _TIMES[state]
    rows = rows_in(state).annotate(early=F(early), late=F(late))
    columns = rows.values_list("pk", "job_class", "error_class", "early", "late")
    window = read_window(columns, _GROUPS.format(extreme), reach)
    groups = window.results[:most]
    samples = {record.pk: record for record in summaries([group[-1] for group in groups])}
    largest = [
        Cause(job, error, counted_as(n, window.is_complete), as_utc(a), as_utc(z), samples.get(pk))
        for job, error, n, a, z, pk in groups
    ]
    rows_read = None if window.is_complete else window.size
    return Causes(state, largest, len(window.results) > most, rows_read)
