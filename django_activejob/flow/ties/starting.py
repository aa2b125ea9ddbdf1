"""The last check before a job starts, whichever way it has come."""
import time
from contextlib import suppress
from functools import partial
from typing import Sequence

from django import db

from django_activejob.adapters.database.inserting import with_a_second_try
from django_activejob.adapters.receipts import as_uuid
from django_activejob.core import locale, payloads
from django_activejob.core.job import ApplicationJob
from django_activejob.core.transactions import is_in_transaction
from django_activejob.errors import DatabaseUnavailable
from django_activejob.flow import keys
from django_activejob.flow.limits import PREFIX_LENGTH, Limit, limits_of
from django_activejob.flow.ties.leaving import LACKING
from django_activejob.flow.ties.moves import Moves
from django_activejob.flow.twins import Unique
from django_activejob.models import Reminder, Tie, bulk, tie_queries
from django_activejob.models.base import job_connection, job_transaction
from django_activejob.models.tie_queries import Link
from django_activejob.text import in_one_line

# A throttle's slot rests for this much longer, since perform is called a moment after the check.
MARGIN = 0.03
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
    by_prefix = {tie.key[:PREFIX_LENGTH]: tie for tie in ties}
    slots = [(each, by_prefix.get(each.prefix_for(job.job_name))) for each in limits_of(job)]
    held = [(limit, tie) for limit, tie in slots if tie and tie.status == Tie.HOLDING]
    if len(held) < len(slots):
        lacking = {_late_key(limit, job): limit.size for limit, tie in slots if not tie}
        payloads.marks_of(job)[LACKING] = lacking
        return False
    resized = [(limit, tie) for limit, tie in held if tie.bound != limit.size]
    spent = [(limit, tie) for limit, tie in held if limit.per]
    given_up = [tie for tie in ties if tie.key[0] == keys.UNTIL_STARTED]
    if resized or spent or given_up:
        with job_transaction():
            moves = Moves()
            for limit, tie in resized:
                moves.change(tie, bound=limit.size)
                moves.reminders[tie.key] = limit.size
            for tie in given_up:
                moves.cut(tie)
            for _, tie in spent:
                moves.change(tie, status=Tie.IDLE)
            moves.finish()
            job._flow_on_perform = _Start(spent).correct if spent else None
    return True


def _late_key(limit: Limit, job: ApplicationJob) -> str:
    """Jobs whose keys cannot be had share one, and their runs will show why."""
    try:
        locale.activate(payloads.of(job))
        return limit.key_for(job)
    except Exception:
        return limit.prefix_for(job.job_name)


class _Start:
    """A throttled start, which keeps a slot of each throttle taken for that one's period."""

    def __init__(self, spent: Sequence[tuple[Limit, Link]]) -> None:
        self._noted_at, now = time.monotonic(), tie_queries.database_time()
        self._reminders = [
            {"flow_key": tie.key, "due": now + (limit.per or 0) + MARGIN, "bound": limit.size}
            for limit, tie in spent
        ]
        bulk.insert(Reminder, self._reminders, are_plain=True)

    def correct(self) -> None:
        """Count from now, if a slow commit or the job's callbacks have used up the margin."""
        with suppress(db.Error):
            for _ in range(MOST_CORRECTIONS):
                delay = time.monotonic() - self._noted_at
                if delay < MARGIN / 2 or is_in_transaction(job_connection()):
                    return
                self._noted_at += delay
                for values in self._reminders:
                    pks = list(Reminder.objects.filter(**values).values_list("pk", flat=True)[:1])
                    values["due"] += delay  # type: ignore[operator]
                    bulk.assign(Reminder, pks, {"due": values["due"]})
