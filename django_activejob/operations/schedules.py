"""The schedules that the code declares: how each stands, and pausing it or running it now."""
from datetime import datetime
from typing import NamedTuple

from django.db.models import F
from django.utils.translation import gettext

from django_activejob.arguments.encoding import Encoder
from django_activejob.core import clock
from django_activejob.core.events import logger
from django_activejob.core.privacy import Contents
from django_activejob.flow import keys
from django_activejob.flow.schedules import describing, pauses
from django_activejob.flow.schedules.recurring import Schedule, all_schedules
from django_activejob.flow.schedules.scheduler import LONGEST_HICCUP, require_record
from django_activejob.flow.schedules.timing import Cron
from django_activejob.models import Instruction, JobRecord, ScheduleRecord, State, Tie
from django_activejob.models.base import job_transaction
from django_activejob.operations.finding import NotFound
from django_activejob.text import did_you_mean, one_line, quoted, shorten

SHORT_ID = 8


class ScheduleStatus(NamedTuple):
    schedule: Schedule
    record: ScheduleRecord
    pause: Instruction | None
    current: JobRecord | None  # The latest of its jobs that have not ended.
    outcome_has_row: bool

    @property
    def id(self) -> str:
        return self.record.pk[:SHORT_ID]

    @property
    def job_class(self) -> str:
        return self.schedule.job_class.job_name

    @property
    def arguments(self) -> str:
        return _arguments_of(self.schedule)

    @property
    def in_words(self) -> str:
        return describing.in_words(self.schedule.timing)

    @property
    def cron(self) -> Cron | None:
        return self.schedule.timing if isinstance(self.schedule.timing, Cron) else None

    @property
    def next_at(self) -> datetime | None:
        """None while it is paused, and for an interval that no worker has begun to count."""
        if self.pause:
            return None
        if self.record.next_at:
            return clock.from_column(self.record.next_at)
        return self.cron.after(clock.now()) if self.cron else None

    @property
    def is_overdue(self) -> bool:
        return self.next_at is not None and self.next_at < clock.now() - LONGEST_HICCUP

    @property
    def current_state(self) -> str | None:
        return self.current.state if self.current else None

    @property
    def outcome_label(self) -> str:
        return State(self.record.outcome).label


class NotEnqueued(Exception):
    """Its text says why."""


def schedules() -> list[ScheduleStatus]:
    declared = sorted(all_schedules(), key=lambda each: each.job_class.job_name)
    stored = ScheduleRecord.objects.in_bulk([each.id for each in declared])
    return [_status_of(each, stored.get(each.id) or ScheduleRecord(each.id)) for each in declared]


def schedule_named(text: str) -> Schedule:
    """By its id, or by its job's name or the last part of that, in any case."""
    typed, declared = text.strip().lower(), all_schedules()
    names = {each: each.job_class.job_name for each in declared}
    found = [
        each
        for each, name in names.items()
        if f".{name.lower()}".endswith(f".{typed}") or typed in (each.id, each.id[:SHORT_ID])
    ]
    if found[1:]:
        choices = ", ".join(
            f"{each.id[:SHORT_ID]} ({each.timing} {_arguments_of(each)}".rstrip() + ")"
            for each in found
        )
        raise NotFound(
            gettext("%s has several schedules. Give one's id: ") % quoted(text) + choices
        )
    if not found:
        nearest = did_you_mean(typed, [name.rpartition(".")[2] for name in names.values()])
        raise NotFound(gettext("There is no schedule %s.") % quoted(text) + nearest)
    return found[0]


def pause_schedule(schedule: Schedule, by: str) -> bool:
    """False if it was paused already."""
    return _logged(pauses.pause(schedule, by), by, "paused", schedule)


def resume_schedule(schedule: Schedule, by: str) -> bool:
    """False if it was not paused. It owes no run for the time in between."""
    now = clock.now()
    overdue = ScheduleRecord.objects.filter(pk=schedule.id, next_at__lte=now)
    if pauses.pause_of(schedule) and (slot := overdue.values_list("next_at", flat=True).first()):
        overdue.update(next_at=schedule.timing.after(now, clock.from_column(slot)))
    return _logged(pauses.resume(schedule), by, "resumed", schedule)


def run_schedule(schedule: Schedule, by: str, seen: int | None = None) -> None:
    """``seen`` is its ``runs_by_hand`` as the person saw it, so that two clicks give one run."""
    require_record(schedule)
    row = ScheduleRecord.objects.filter(pk=schedule.id)
    with job_transaction():
        unchanged = row if seen is None else row.filter(runs_by_hand=seen)
        if not unchanged.update(runs_by_hand=F("runs_by_hand") + 1):
            raise NotEnqueued(gettext("It has been run by hand since the page was opened."))
        try:
            job = schedule.enqueue(clock.now())
        except Exception as error:
            raise NotEnqueued(schedule.reporter().headline(error)) from None
        if job is None:
            raise NotEnqueued(gettext("A callback or a twin has stopped it."))
        its_row = JobRecord.objects.filter(job_id=job.job_id)
        is_undecided = its_row.filter(state=State.BLOCKED).exists()
    if is_undecided and not its_row.exists():
        raise NotEnqueued(gettext("Its twin is waiting or running."))
    _logged(True, by, "ran", schedule)


def _status_of(schedule: Schedule, record: ScheduleRecord) -> ScheduleStatus:
    ties = Tie.objects.filter(flow_key=keys.SCHEDULE + schedule.id, status=Tie.HOLDING)
    latest = ties.order_by("-priority", "-pk").values_list("job_id", flat=True)[:1]
    rows = JobRecord.objects.only("job_id", "state")
    has_row = bool(record.ended_job_id) and rows.filter(job_id=record.ended_job_id).exists()
    current = rows.filter(job_id__in=list(latest)).first()
    return ScheduleStatus(schedule, record, pauses.pause_of(schedule), current, has_row)


def _arguments_of(schedule: Schedule) -> str:
    """Masked, as a job's are."""
    encoder = Encoder(schedule.job_class.job_name)
    encoded = [encoder.encode(each, "an argument") for each in schedule.args]
    encoded += [encoder.encode_keywords(schedule.kwargs)] if schedule.kwargs else []
    return shorten(Contents({"arguments": encoded}, schedule.job_class).summary(), 200)


def _logged(has_worked: bool, by: str, deed: str, schedule: Schedule) -> bool:
    if has_worked:
        name = one_line(schedule.job_class.job_name)
        logger.info("%s %s the schedule of %s (%s).", one_line(by), deed, name, schedule.timing)
    return has_worked
