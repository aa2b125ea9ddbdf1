"""Go through a sequence or a QuerySet from a position, giving the position after each item."""
from collections.abc import Sequence
from contextlib import suppress
from functools import partial, reduce
from operator import or_
from typing import Any, Callable, Iterator

from django.db import connections
from django.db.models import (
    DecimalField,
    ExpressionWrapper,
    F,
    FloatField,
    Manager,
    Q,
    QuerySet,
    Value,
)
from django.db.models.query import (  # type: ignore[attr-defined]
    FlatValuesListIterable,
    ValuesIterable,
    ValuesListIterable,
)

from django_activejob.arguments.encoding import Encoder
from django_activejob.batching import chunks
from django_activejob.errors import InvalidStep, SerializationError
from django_activejob.flow.steps.ordering import Unwalkable, order_of, require_whole_rows
from django_activejob.text import quoted

ROWS_PER_PAGE = 500

# Takes a position, or None for the start.
Walk = Callable[[Any], Iterator[tuple[Any, Any]]]


def walk_of(items: Any, chunks_of: object) -> Walk:
    if chunks_of is not None:
        if type(chunks_of) is not int or chunks_of < 1:
            raise Unwalkable(f"takes a whole number from 1 for chunks_of, not {quoted(chunks_of)}.")
        return partial(_walk_in_chunks, walk_of(items, None), chunks_of)
    if isinstance(items, (QuerySet, Manager)):  # type: ignore[misc]
        return _Pages(items.all()).walk
    if isinstance(items, Sequence):
        return partial(_walk_by_index, items)
    raise Unwalkable(
        f"takes a QuerySet or a sequence, and could not find its place again in a "
        f"{type(items).__name__}. Pass a list that is the same in each run, such as sorted(items)."
    )


def _walk_in_chunks(walk: Walk, size: int, position: Any) -> Iterator[tuple[list[Any], Any]]:
    for chunk in chunks(walk(position), size):
        yield [item for item, _ in chunk], chunk[-1][1]


def _walk_by_index(items: Sequence[Any], position: Any) -> Iterator[tuple[Any, int]]:
    for index in range(position if type(position) is int else 0, len(items)):
        yield items[index], index + 1


class _Pages:
    """Each page starts after the last row's key, so rows that come and go shift no others."""

    def __init__(self, rows: Any) -> None:
        require_whole_rows(rows)
        self._order = order_of(rows)
        self._columns = [name.removeprefix("-") for name in self._order]
        self._aliases = [f"activejob_key_{place}" for place in range(len(self._columns))]
        self._are_floats = [_is_kept_as_a_float(rows, name) for name in self._columns]
        rows = rows.order_by(*self._order)
        rows.query.standard_ordering = True
        self._shape = rows._iterable_class
        as_stored = (
            ExpressionWrapper(F(name) + 0, FloatField()) if is_float else F(name)
            for name, is_float in zip(self._columns, self._are_floats)
        )
        self._rows = rows.annotate(**dict(zip(self._aliases, as_stored)))
        if self._shape is FlatValuesListIterable:
            self._rows._iterable_class = ValuesListIterable

    def walk(self, position: Any) -> Iterator[tuple[Any, Any]]:
        # A position in another order says nothing about this one, so a deploy starts it again.
        key = position[1] if type(position) is tuple and position[0] == self._order else None
        while page := list(map(self._split, self._page_after(key))):
            self._require_a_usable_key(page[-1][1], key)
            for item, key in page:
                yield item, (self._order, key)

    def _page_after(self, key: list[Any] | None) -> Any:
        return (self._rows.filter(self._after(key)) if key else self._rows)[:ROWS_PER_PAGE]

    def _require_a_usable_key(self, key: list[Any], previous: list[Any] | None) -> None:
        with suppress(SerializationError):
            if Encoder("").encode(key, "") and key != previous:
                return
        raise InvalidStep(
            f"iterate() cannot find its place again by {', '.join(self._columns)} of "
            f"{self._rows.model.__name__}. Order it by a column of plain numbers, text or times."
        )

    def _split(self, row: Any) -> tuple[Any, list[Any]]:
        """The row as the caller asked for it, and its key."""
        if self._shape in (ValuesListIterable, FlatValuesListIterable):
            values, key = row[: -len(self._aliases)], list(row[-len(self._aliases) :])
            return values[0] if self._shape is FlatValuesListIterable else values, key
        fields = row if self._shape is ValuesIterable else vars(row)
        return row, list(map(fields.pop, self._aliases))

    def _after(self, key: list[Any]) -> Q:
        key = [Value(v, FloatField()) if is_f else v for v, is_f in zip(key, self._are_floats)]
        beyond = [f"{c}__{'lt' if o != c else 'gt'}" for c, o in zip(self._columns, self._order)]
        ways = (
            Q(**dict(zip(self._columns[:place], key)), **{beyond[place]: key[place]})
            for place in range(len(key))
        )
        # The first test adds nothing, but lets an index start in the right place.
        return Q(**{f"{beyond[0]}e": key[0]}) & reduce(or_, ways)


def _is_kept_as_a_float(rows: Any, column: str) -> bool:
    """Django would round it as it reads, and the rounded key would be that of no row."""
    field = next(each for each in rows.model._meta.concrete_fields if each.attname == column)
    return connections[rows.db].vendor == "sqlite" and isinstance(field, DecimalField)
