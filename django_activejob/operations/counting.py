"""Counts that stop at a limit, so that none takes long."""
from typing import Iterable

from django.db.models import QuerySet

from django_activejob.models import JobRecord, State
from django_activejob.models.bounded_reads import count_up_to
from django_activejob.models.job_record import READY_ORDER

MOST_COUNTED = 100_000  # In each state. Going on would tell a person little more.

_WAITING_ORDER = ("finished_at", "scheduled_at")
_ENDED_ORDER = ("-finished_at", "-scheduled_at")
ENDED = (State.FAILED, State.DISCARDED, State.FINISHED)


class AtLeast(int):
    """A count that was cut short."""


def counted_as(number: int, is_complete: bool) -> int:
    return number if is_complete else AtLeast(number)


def cut_at(most: int, number: int) -> int:
    return counted_as(min(number, most), number <= most)


def any_is_cut(*counts: int) -> bool:
    return any(isinstance(each, AtLeast) for each in counts)


def total_of(counts: Iterable[int]) -> int:
    counts = list(counts)
    return counted_as(sum(counts), not any_is_cut(*counts))


def in_useful_order(state: str | None) -> tuple[str, ...]:
    """Waiting jobs by who is next, ended ones by who was last, and all of them newest first."""
    if state == State.QUEUED:
        return READY_ORDER
    return ("-pk",) if state is None else _ENDED_ORDER if state in ENDED else _WAITING_ORDER


def rows_in(state: str | None) -> QuerySet:
    """In the order of an index."""
    rows = JobRecord.objects.order_by(*in_useful_order(state))
    return rows.filter(state=state) if state else rows


def counts_by_state() -> dict[str, int]:
    """Of the jobs that have a row."""
    counts = count_up_to(MOST_COUNTED + 1, *map(rows_in, State.values))
    return {state: cut_at(MOST_COUNTED, count) for state, count in zip(State.values, counts)}
