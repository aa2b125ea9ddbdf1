"""The schedules that the code declares: how each stands, and pausing it or running it now."""
from datetime import datetime
from typing import NamedTuple

from django.db.models import F
from django.utils.translation import gettext

from django_activejob.arguments.encoding import Encoder
from django_activejob.core import clock
from django_activejob.core.events import logger
from django_activejob.core.job import ApplicationJob
from django_activejob.core.privacy import Contents
from django_activejob.flow.schedules import words
from django_activejob.flow.schedules.recurring import Schedule, all_schedules
from django_activejob.flow.schedules.scheduler import LONGEST_HICCUP, new_record, record_of
from django_activejob.flow.schedules.timing import Cron
from django_activejob.models import JobRecord, ScheduleRecord, State
from django_activejob.models.base import job_transaction
from django_activejob.operations.counting import ENDED
from django_activejob.operations.finding import NotFound
from django_activejob.text import did_you_mean, one_line, quoted, shorten

SHORT_ID = 8


class ScheduleStatus(NamedTuple):
    schedule: Schedule
    record: ScheduleRecord
    states: dict[str, str]  # Of its last jobs, as far as they have rows.

    @property
    def id(self) -> str:
        return self.record.pk[:SHORT_ID]

    @property
    def job_class(self) -> str:
        return self.schedule.job_class.job_name

    @property
    def arguments(self) -> str:
        """Masked, as a job's are."""
        encoder, kwargs = Encoder(self.job_class), self.schedule.kwargs
        encoded = [encoder.encode(each, "an argument") for each in self.schedule.args]
        encoded += [encoder.encode_keywords(kwargs)] if kwargs else []
        return shorten(Contents({"arguments": encoded}, self.schedule.job_class).summary(), 200)

    @property
    def in_words(self) -> str:
        return words.in_words(self.schedule.timing)

    @property
    def cron(self) -> Cron | None:
        return self.schedule.timing if isinstance(self.schedule.timing, Cron) else None

    @property
    def next_at(self) -> datetime | None:
        """None while it is paused, and for an interval that no worker has begun to count."""
        if self.record.paused_at:
            return None
        if self.record.next_at:
            return clock.from_column(self.record.next_at)
        return self.cron.after(clock.now()) if self.cron else None

    @property
    def is_overdue(self) -> bool:
        return self.next_at is not None and self.next_at < clock.now() - LONGEST_HICCUP

    @property
    def current_state(self) -> str | None:
        """Of its last job, unless that has ended."""
        state = self.states.get(str(self.record.job_id))
        return None if state in ENDED else state

    @property
    def labels(self) -> dict[str, str]:
        states = {"current": self.current_state, "outcome": self.record.outcome}
        return {name: State(state).label for name, state in states.items() if state}

    @property
    def outcome_has_row(self) -> bool:
        return str(self.record.ended_job_id) in self.states


def schedules() -> list[ScheduleStatus]:
    declared = sorted(all_schedules(), key=lambda each: each.job_class.job_name)
    stored = ScheduleRecord.objects.in_bulk([each.id for each in declared])
    job_ids = {each for r in stored.values() for each in (r.job_id, r.ended_job_id) if each}
    rows = JobRecord.objects.only("job_id", "state").in_bulk(job_ids, field_name="job_id")
    states = {str(job_id): row.state for job_id, row in rows.items()}
    return [ScheduleStatus(s, stored.get(s.id) or new_record(s), states) for s in declared]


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
        choices = ", ".join(f"{each.id[:SHORT_ID]} ({each.timing})" for each in found)
        raise NotFound(
            gettext("%s has several schedules. Give one's id: ") % quoted(text) + choices
        )
    if not found:
        nearest = did_you_mean(typed, [name.rpartition(".")[2] for name in names.values()])
        raise NotFound(gettext("There is no schedule %s.") % quoted(text) + nearest)
    return found[0]


def pause_schedule(schedule: Schedule, by: str) -> bool:
    """False if it was paused already."""
    row = ScheduleRecord.objects.filter(pk=record_of(schedule).pk, paused_at=None)
    return _logged(row.update(paused_at=clock.now(), paused_by=by), by, "paused", schedule)


def resume_schedule(schedule: Schedule, by: str) -> bool:
    """False if it was not paused. It owes no run for the time in between."""
    record, now = record_of(schedule), clock.now()
    row = ScheduleRecord.objects.filter(pk=record.pk).exclude(paused_at=None)
    if record.next_at:
        following = schedule.timing.after(now, clock.from_column(record.next_at))
        row.filter(next_at__lte=now).update(next_at=following)
    return _logged(row.update(paused_at=None, paused_by=""), by, "resumed", schedule)


class RanAlready(Exception):
    """A person has run it since the page was opened."""


def run_schedule(schedule: Schedule, by: str, seen: int | None = None) -> ApplicationJob | None:
    """``seen`` is its ``runs_by_hand`` as the person saw it, so that two clicks give one run."""
    row = ScheduleRecord.objects.filter(pk=record_of(schedule).pk)
    with job_transaction():
        unchanged = row if seen is None else row.filter(runs_by_hand=seen)
        if not unchanged.update(runs_by_hand=F("runs_by_hand") + 1):
            raise RanAlready
        if job := schedule.enqueue():
            row.update(job_id=job.job_id)
    _logged(bool(job), by, "ran", schedule)
    return job


def _logged(has_worked: int, by: str, deed: str, schedule: Schedule) -> bool:
    if has_worked:
        name = one_line(schedule.job_class.job_name)
        logger.info("%s %s the schedule of %s (%s).", one_line(by), deed, name, schedule.timing)
    return bool(has_worked)
