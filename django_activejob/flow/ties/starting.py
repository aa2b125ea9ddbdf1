"""The last check before a job starts, whichever way it has come."""
import time
from contextlib import suppress
from functools import partial
from typing import Sequence

from django import db

from django_activejob.adapters.database.inserting import with_a_second_try
from django_activejob.adapters.storing.receipts import as_uuid
from django_activejob.core import locale, payloads
from django_activejob.core.job import ApplicationJob
from django_activejob.core.transactions import is_in_transaction
from django_activejob.errors import DatabaseUnavailable
from django_activejob.flow import keys
from django_activejob.flow.limits import PREFIX_LENGTH, Limit, limits_of
from django_activejob.flow.ties.leaving import LACKING
from django_activejob.flow.uniqueness import Unique
from django_activejob.models import Reminder, Tie, bulk, tie_queries
from django_activejob.models.base import job_connection, job_transaction
from django_activejob.models.tie_queries import StoredTie
from django_activejob.text import in_one_line

# A throttle's slot rests for a share of its period more, since perform is called after the check.
MARGIN, LEAST_MARGIN, MOST_MARGIN = 0.03, 0.005, 0.03
MOST_CORRECTIONS = 3


def may_start(job: ApplicationJob) -> bool:
    payloads.marks_of(job)  # So that its end is noted, wherever it has come from.
    if not any(isinstance(control, (Limit, Unique)) for control in job._flow_controls):
        return True
    try:
        return with_a_second_try(partial(_check, job))
    except db.Error as error:
        job._load_error = DatabaseUnavailable(f"Its keys could not be read: {in_one_line(error)}")
        return True  # Only as far as being postponed.


def _check(job: ApplicationJob) -> bool:
    job_id = as_uuid(job.job_id).hex
    ties = tie_queries.ties_of([job_id])[job_id]
    limits = {limit.prefix_for(job.job_name): limit for limit in limits_of(job)}
    slots = [(limit, tie) for tie in ties if (limit := limits.get(tie.key[:PREFIX_LENGTH]))]
    prefixes = {tie.key[:PREFIX_LENGTH] for _, tie in slots}
    new = [limit for limit in limits_of(job) if limit.prefix_for(job.job_name) not in prefixes]
    lacking = {tie.key: limit.size for limit, tie in slots if not _is_good(tie, limit)}
    lacking |= {_late_key(limit, job): limit.size for limit in new}
    if lacking:
        payloads.marks_of(job)[LACKING] = lacking
        return False
    spent = [(limit, tie) for limit, tie in slots if limit.per]
    bulk.delete(Tie, [tie.pk for tie in ties if tie.key[0] == keys.UNTIL_STARTED])
    if spent:
        with job_transaction():
            bulk.assign(Tie, [tie.pk for _, tie in spent], {"status": Tie.IDLE})
            job._flow_on_perform = _Start(spent).correct
    return True


def _is_good(tie: StoredTie, limit: Limit) -> bool:
    """One that was given out before a deploy lowered the limit is not."""
    return tie.status == Tie.HOLDING and tie.bound <= limit.size


def _late_key(limit: Limit, job: ApplicationJob) -> str:
    """Jobs whose keys cannot be had share one, and their runs will show why."""
    try:
        locale.activate(payloads.of(job))
        return limit.key_for(job)
    except Exception:
        return limit.prefix_for(job.job_name)


class _Start:
    """A throttled start, which keeps a slot of each throttle taken for that one's period."""

    def __init__(self, spent: Sequence[tuple[Limit, StoredTie]]) -> None:
        self._noted_at, now = time.monotonic(), tie_queries.database_time()
        shortest = min(limit.per or 0 for limit, _ in spent)
        self._margin = margin = min(max(shortest * MARGIN, LEAST_MARGIN), MOST_MARGIN)
        self._reminders = [
            {"flow_key": tie.key, "due": now + (limit.per or 0) + margin, "bound": limit.size}
            for limit, tie in spent
        ]
        bulk.insert(Reminder, self._reminders, are_plain=True)

    def correct(self) -> None:
        """Count from now, if a slow commit or the job's callbacks have used up the margin."""
        with suppress(db.Error):
            for _ in range(MOST_CORRECTIONS):
                delay = time.monotonic() - self._noted_at
                if delay < self._margin / 2 or is_in_transaction(job_connection()):
                    return
                self._noted_at += delay
                for values in self._reminders:
                    pks = list(Reminder.objects.filter(**values).values_list("pk", flat=True)[:1])
                    values["due"] += delay  # type: ignore[operator]
                    bulk.assign(Reminder, pks, {"due": values["due"]})
