"""Enqueue each schedule's job when its slot has come. Any number of these may run at once."""
from contextlib import suppress
from datetime import datetime, timedelta

from django import db
from django.db import transaction

from django_activejob.adapters.choice import has_no_queue
from django_activejob.core import clock
from django_activejob.core.adapter_lookup import get_adapter
from django_activejob.core.events import logger
from django_activejob.flow.schedules.pauses import pause_of
from django_activejob.flow.schedules.recurring import Schedule, all_schedules
from django_activejob.models import ScheduleRecord
from django_activejob.models.base import job_connection
from django_activejob.models.locking import can_skip_locked_rows, queue_transaction
from django_activejob.text import one_line

# Any later, and it has been down: one run then makes up for all the slots that were missed.
LONGEST_HICCUP = timedelta(seconds=10)
TRY_AGAIN_AFTER = timedelta(seconds=10)
LOCKED_FOR = timedelta(seconds=0.1)
FORGET_EVERY = timedelta(minutes=1)
SHORTEST_PAUSE, LONGEST_PAUSE = 0.01, 1.0


class Scheduler:
    """It asks the database only when a slot is due. Calling it returns the seconds until then."""

    def __init__(self) -> None:
        schedules = [s for s in all_schedules() if not has_no_queue(get_adapter(s.job_class))]
        self._started_at: datetime | None = None
        self._visit_at: dict[Schedule, datetime | None] = dict.fromkeys(schedules)
        self._forget_at: datetime | None = None

    def __call__(self) -> float:
        self._started_at = self._started_at or clock.now()
        for schedule, moment in self._visit_at.items():
            if not moment:
                require_record(schedule)
            if not moment or moment <= clock.now():
                self._visit_at[schedule] = _visit(schedule, self._started_at)
        if not self._forget_at or self._forget_at <= clock.now():
            self._forget_the_removed()
        waits = ((at - clock.now()).total_seconds() for at in self._visit_at.values() if at)
        return max(min([LONGEST_PAUSE, *waits]), SHORTEST_PAUSE)

    def _forget_the_removed(self) -> None:
        """Once no worker keeps them, so that one which is put back owes no run."""
        overdue = ScheduleRecord.objects.filter(next_at__lt=clock.now() - LONGEST_HICCUP)
        ours = {schedule.id for schedule in self._visit_at}
        if removed := set(overdue.values_list("pk", flat=True)) - ours:
            overdue.filter(pk__in=removed).delete()
        self._forget_at = clock.now() + FORGET_EVERY


def require_record(schedule: Schedule) -> None:
    """A new one has no slot yet."""
    if not ScheduleRecord.objects.filter(pk=schedule.id).exists():
        ScheduleRecord.objects.bulk_create([ScheduleRecord(schedule.id)], ignore_conflicts=True)


def _visit(schedule: Schedule, started_at: datetime) -> datetime:
    """The job and the schedule's next slot commit together. Returns when to come back."""
    row, timing = ScheduleRecord.objects.filter(pk=schedule.id), schedule.timing
    with queue_transaction():
        record = row.select_for_update(skip_locked=can_skip_locked_rows()).first()
        now = clock.now()
        if record is None:  # Another scheduler has it, and may die. Or it was deleted.
            require_record(schedule)
            return now + LOCKED_FOR
        if record.next_at is None:
            following = timing.after(now)
        elif (slot := clock.from_column(record.next_at)) > now:
            return slot
        elif pause_of(schedule) or _enqueue(schedule, slot, has_failed_before=bool(record.error)):
            is_a_hiccup = slot >= max(started_at, now - LONGEST_HICCUP)
            following = timing.after(slot if is_a_hiccup else now, slot)
        else:
            return min(now + TRY_AGAIN_AFTER, timing.after(now, slot))
        row.update(next_at=following, error="")
    return following


def _enqueue(schedule: Schedule, slot: datetime, has_failed_before: bool) -> bool:
    """If that raises, the slot stays due."""
    try:
        with transaction.atomic(using=job_connection().alias):
            schedule.enqueue(slot)
        return True
    except Exception as error:
        reporter = schedule.reporter()
        ScheduleRecord.objects.filter(pk=schedule.id).update(error=reporter.headline(error))
        if not has_failed_before:
            text = "Could not enqueue the recurring job %s, and will keep trying: %s"
            name, why = one_line(schedule.job_class.job_name), reporter.headline(error)
            logger.error(text, name, why, exc_info=reporter.for_logging(error))
        return False
    finally:
        _close_the_callbacks_connections()


def _close_the_callbacks_connections() -> None:
    """By the next slot, their servers may have dropped them."""
    for connection in db.connections.all():
        if connection is not job_connection():
            with suppress(db.Error):
                connection.close()
