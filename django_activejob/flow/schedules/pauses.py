"""Which schedules are paused.

A pause is for a schedule's family if it is the only one in that, and so outlasts a change of times.
"""
from django.db.models import QuerySet

from django_activejob.flow.schedules.recurring import Schedule, schedules_of
from django_activejob.models import Instruction
from django_activejob.models.base import job_transaction


def pause_of(schedule: Schedule) -> Instruction | None:
    return _pauses_of(schedule).first()


def pause(schedule: Schedule, by: str) -> bool:
    """False if it was paused already."""
    subject = schedule.id if _siblings_of(schedule) else schedule.family
    return not pause_of(schedule) and Instruction.give(Instruction.PAUSE_SCHEDULE, subject, by)


def resume(schedule: Schedule) -> bool:
    """False if it was not paused."""
    with job_transaction():
        for shared in _pauses_of(schedule).filter(subject=schedule.family):
            for sibling in _siblings_of(schedule):
                Instruction.give(Instruction.PAUSE_SCHEDULE, sibling.id, shared.given_by)
        return bool(_pauses_of(schedule).delete()[0])


def _pauses_of(schedule: Schedule) -> QuerySet:
    subjects = [schedule.id, schedule.family]
    return Instruction.objects.filter(kind=Instruction.PAUSE_SCHEDULE, subject__in=subjects)


def _siblings_of(schedule: Schedule) -> list[Schedule]:
    others = (each for each in schedules_of(schedule.job_class) if each is not schedule)
    return [each for each in others if each.family == schedule.family]
