"""Test the first so many rows of a list, since no index covers what people filter by."""
from typing import Any, NamedTuple, Sequence

from django.db.models import Case, IntegerField, Q, QuerySet, Value, When

from django_activejob.models.bounded_reads import Reach, read_window
from django_activejob.operations.counting import counted_as

FAR: Reach = ((200_000, 0.45), (40_000, 0.2), (1000, 0.05))
# For pages that are not about jobs, and those that refresh themselves.
NEAR: Reach = ((10_000, 0.08), (500, 0.04))


class Found(NamedTuple):
    """The keys of the rows, in order, each with a number about it."""

    rows: dict[int, int]
    rows_read: int | None = None  # Of a list that has more.

    @property
    def total(self) -> int:
        return counted_as(len(self.rows), self.rows_read is None)


def scan(lists: Sequence[QuerySet], condition: Q, reach: Reach, number: Any = Value(1)) -> Found:
    rows: dict[int, int] = {}
    sizes = []
    hit = Case(When(condition, then=number), output_field=IntegerField()) if condition else number
    for each in lists:
        tested = each.annotate(hit=hit).values_list("pk", "hit")
        window = read_window(tested, "SELECT id, hit FROM {} WHERE hit IS NOT NULL", reach)
        rows.update(window.results)
        sizes += [] if window.is_complete else [window.size]
    return Found(rows, min(sizes, default=None))
