"""Enqueue each schedule's job when its slot has come. Any number of these may run at once."""
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction

from django_activejob.adapters.choice import has_no_queue
from django_activejob.core import clock
from django_activejob.core.adapter_lookup import get_adapter
from django_activejob.core.events import logger
from django_activejob.core.reports import Reporter
from django_activejob.flow.schedules.recurring import Schedule, all_schedules
from django_activejob.models import ScheduleRecord
from django_activejob.models.base import job_connection
from django_activejob.models.locking import can_skip_locked_rows, queue_transaction
from django_activejob.text import one_line

# Any later, and it has been down: one run then makes up for all the slots that were missed.
LONGEST_HICCUP = timedelta(seconds=10)
TRY_AGAIN_AFTER = timedelta(seconds=10)
LOCKED_FOR = timedelta(seconds=0.1)
SHORTEST_PAUSE, LONGEST_PAUSE = 0.01, 1.0


class Scheduler:
    """It asks the database only when a slot is due. Calling it returns the seconds until then."""

    def __init__(self) -> None:
        self._started_at: datetime | None = None
        self._visit_at: dict[Schedule, datetime] = {}

    def __call__(self) -> float:
        if self._started_at is None:
            schedules = [s for s in all_schedules() if not has_no_queue(get_adapter(s.job_class))]
            _enrol(schedules)
            self._started_at = clock.now()
            self._visit_at = dict.fromkeys(schedules, self._started_at)
        for schedule, moment in self._visit_at.items():
            if moment <= clock.now():
                self._visit_at[schedule] = self._visit(schedule, self._started_at)
        waits = ((moment - clock.now()).total_seconds() for moment in self._visit_at.values())
        return max(min([LONGEST_PAUSE, *waits]), SHORTEST_PAUSE)

    def _visit(self, schedule: Schedule, started_at: datetime) -> datetime:
        """The job and the schedule's next slot commit together. Returns when to come back."""
        rows = ScheduleRecord.objects.filter(pk=schedule.id)
        with queue_transaction():
            record = rows.select_for_update(skip_locked=can_skip_locked_rows()).first()
            now = clock.now()
            if record is None:  # Another scheduler has it, and may die. Or it was deleted.
                if not rows.exists():
                    record_of(schedule)
                return now + LOCKED_FOR
            if record.next_at and (slot := clock.from_column(record.next_at)) > now:
                return slot
            if record.next_at and not record.paused_at and not _enqueue(schedule, slot, record):
                return min(now + TRY_AGAIN_AFTER, schedule.timing.after(now, slot))
            is_hiccup = record.next_at and slot >= max(started_at, now - LONGEST_HICCUP)
            following = schedule.timing.after(slot if is_hiccup else now, record.next_at and slot)
            rows.update(next_at=following, job_id=record.job_id, error="", is_dropped=False)
        return following


def record_of(schedule: Schedule) -> ScheduleRecord:
    """A new one has no slot yet. It is paused if the schedule that it replaces was."""
    if found := ScheduleRecord.objects.filter(pk=schedule.id).first():
        return found
    ScheduleRecord.objects.bulk_create([new_record(schedule)], ignore_conflicts=True)
    return ScheduleRecord.objects.get(pk=schedule.id)


def new_record(schedule: Schedule) -> ScheduleRecord:
    current = [each.id for each in all_schedules() if each.job_class is schedule.job_class]
    replaced = ScheduleRecord.objects.filter(family=schedule.family, is_dropped=False)
    pauses = (
        replaced.exclude(pk__in=current).exclude(paused_at=None).values("paused_at", "paused_by")
    )
    pause: Any = pauses.first() or {}
    return ScheduleRecord(schedule.id, schedule.family, **pause)


def _enrol(schedules: list[Schedule]) -> None:
    """One that a deploy had removed is new again, and owes no run for the time in between."""
    known = dict(ScheduleRecord.objects.values_list("pk", "is_dropped"))
    for schedule in schedules:
        if (is_dropped := known.pop(schedule.id, None)) is None:
            record_of(schedule)
        elif is_dropped:
            back = ScheduleRecord.objects.filter(pk=schedule.id, is_dropped=True)
            back.filter(next_at__lte=clock.now() - LONGEST_HICCUP).update(next_at=None)
            back.update(is_dropped=False)
    for pk in (pk for pk, is_dropped in known.items() if not is_dropped):
        ScheduleRecord.objects.filter(pk=pk).update(is_dropped=True)


def _enqueue(schedule: Schedule, slot: datetime, record: ScheduleRecord) -> bool:
    """If that raises, the slot stays due."""
    try:
        with transaction.atomic(using=job_connection().alias):
            job = schedule.enqueue(slot)
    except Exception as error:
        reporter = Reporter(schedule.job_class(*schedule.args, **schedule.kwargs))
        ScheduleRecord.objects.filter(pk=record.pk).update(error=reporter.headline(error))
        if not record.error:
            text = "Could not enqueue the recurring job %s, and will keep trying: %s"
            name, why = one_line(schedule.job_class.job_name), reporter.headline(error)
            logger.error(text, name, why, exc_info=reporter.for_logging(error))
        return False
    record.job_id = job.job_id if job else record.job_id
    return True
