"""Go through a sequence or a QuerySet from a position, giving the position after each item."""
from collections.abc import Sequence
from functools import partial, reduce
from operator import or_
from typing import Any, Callable, Iterator

from django.core.exceptions import FieldDoesNotExist
from django.db.models import F, Manager, OrderBy, Q, QuerySet
from django.db.models.query import (  # type: ignore[attr-defined]
    FlatValuesListIterable,
    NamedValuesListIterable,
    ValuesIterable,
    ValuesListIterable,
)

ROWS_PER_PAGE = 500

# Takes a position, or None for the start.
Walk = Callable[[Any], Iterator[tuple[Any, Any]]]

_FIX = "Order it by its own columns that cannot be NULL, or with order_by('pk')."


class Unwalkable(Exception):
    """Its text reads on from the name of the loop."""


def walk_of(items: Any) -> Walk:
    if isinstance(items, (QuerySet, Manager)):  # type: ignore[misc]
        return _Pages(items.all()).walk
    if isinstance(items, Sequence):
        return partial(_walk_by_index, items)
    raise Unwalkable(
        f"takes a QuerySet or a sequence, and could not find its place again in a "
        f"{type(items).__name__}. Pass a list that is the same in each run, such as sorted(items)."
    )


def _walk_by_index(items: Sequence[Any], position: Any) -> Iterator[tuple[Any, int]]:
    for index in range(position if type(position) is int else 0, len(items)):
        yield items[index], index + 1


class _Pages:
    """Each page starts after the last row's key, so rows that come and go shift no others."""

    def __init__(self, rows: Any) -> None:
        _require_whole_rows(rows)
        self._order = _order_of(rows)
        self._columns = [name.removeprefix("-") for name in self._order]
        self._aliases = [f"activejob_key_{place}" for place in range(len(self._columns))]
        rows = rows.order_by(*self._order)
        rows.query.standard_ordering = True
        self._shape = rows._iterable_class
        self._rows = rows.annotate(**dict(zip(self._aliases, map(F, self._columns))))
        if self._shape is FlatValuesListIterable:
            self._rows._iterable_class = ValuesListIterable

    def walk(self, position: Any) -> Iterator[tuple[Any, Any]]:
        # A position in another order says nothing about this one, so a deploy starts it again.
        key = position[1] if type(position) is tuple and position[0] == self._order else None
        while page := list(
            (self._rows.filter(self._after(key)) if key else self._rows)[:ROWS_PER_PAGE]
        ):
            for row in page:
                item, key = self._split(row)
                yield item, (self._order, key)

    def _split(self, row: Any) -> tuple[Any, list[Any]]:
        """The row as the caller asked for it, and its key."""
        if self._shape in (ValuesListIterable, FlatValuesListIterable):
            values, key = row[: -len(self._aliases)], list(row[-len(self._aliases) :])
            return values[0] if self._shape is FlatValuesListIterable else values, key
        fields = row if self._shape is ValuesIterable else vars(row)
        return row, list(map(fields.pop, self._aliases))

    def _after(self, key: list[Any]) -> Q:
        beyond = [f"{c}__{'lt' if o != c else 'gt'}" for c, o in zip(self._columns, self._order)]
        ways = (
            Q(**dict(zip(self._columns[:place], key)), **{beyond[place]: key[place]})
            for place in range(len(key))
        )
        # The first test adds nothing, but lets an index start in the right place.
        return Q(**{f"{beyond[0]}e": key[0]}) & reduce(or_, ways)


def _require_whole_rows(rows: Any) -> None:
    query, gives_values = rows.query, rows._fields is not None
    if query.is_sliced:
        raise Unwalkable("cannot page a sliced QuerySet. Filter it, or pass list(queryset).")
    if query.combinator or query.distinct_fields:
        raise Unwalkable("cannot page a union or a distinct(fields). Use filter(pk__in=...).")
    if gives_values and (query.distinct or query.group_by):
        raise Unwalkable("cannot page values that are distinct or grouped. Pass list(queryset).")
    if rows._iterable_class is NamedValuesListIterable:
        raise Unwalkable("cannot page named tuples. Use values(), or drop named=True.")


def _order_of(rows: Any) -> list[str]:
    """The names of columns, ending in a unique one, each with a minus sign if it descends."""
    query, options = rows.query, rows.model._meta
    given = query.extra_order_by or query.order_by or query.default_ordering and options.ordering
    order = []
    for term in [*(given or ()), "pk"]:
        field, descends = _column_for(term, rows)
        order.append("-" * (descends == query.standard_ordering) + field.attname)
        if field.unique:
            break
    return order


def _column_for(term: Any, rows: Any) -> tuple[Any, bool]:
    options = rows.model._meta
    if isinstance(term, OrderBy) and isinstance(term.expression, F):
        term = "-" * term.descending + term.expression.name
    name = term.name if isinstance(term, F) else str(term).removeprefix("-")
    try:
        field = options.pk if name == "pk" else options.get_field(name)
    except FieldDoesNotExist:
        field = None
    follows_relation = (
        field and field.is_relation and name not in ("pk", getattr(field, "attname", ""))
    )
    if (
        field not in options.concrete_fields
        or follows_relation
        and field.related_model._meta.ordering
    ):
        raise Unwalkable(f"cannot resume an order by {term!r}. {_FIX}")
    if field.null or field.get_internal_type() == "JSONField":
        raise Unwalkable(f"cannot resume an order by {name}, which can be NULL or JSON. {_FIX}")
    if getattr(field, "auto_now", False):
        raise Unwalkable(f"would meet each saved row again, in an order by {name}. {_FIX}")
    return field, isinstance(term, str) and term.startswith("-")
