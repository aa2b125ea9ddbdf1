"""Whether a QuerySet can be paged by key, and by which columns."""
from typing import Any

from django.core.exceptions import FieldDoesNotExist
from django.db import connections
from django.db.models import F, OrderBy
from django.db.models.expressions import Col
from django.db.models.query import NamedValuesListIterable  # type: ignore[attr-defined]

# MySQL sorts by only the start of a longer text, and compares all of it.
LONGEST_SORTED_BY_MYSQL = 255

_FIX = "Order it by its own columns that cannot be NULL, or with order_by('pk')."
_OR_A_LIST = "or pass a list that is the same in each run."


class Unwalkable(Exception):
    """Its text reads on from the name of the loop."""


def require_whole_rows(rows: Any) -> None:
    query, gives_values = rows.query, rows._fields is not None
    if query.is_sliced:
        raise Unwalkable(f"cannot page a sliced QuerySet. Filter it, {_OR_A_LIST}")
    if query.combinator or query.distinct_fields:
        raise Unwalkable("cannot page a union or a distinct(fields). Use filter(pk__in=...).")
    if gives_values and (query.distinct or query.group_by):
        raise Unwalkable(f"cannot page distinct or grouped values. Page the rows, {_OR_A_LIST}")
    if rows._iterable_class is NamedValuesListIterable:
        raise Unwalkable("cannot page named tuples. Use values(), or drop named=True.")
    selected = [*query.select, *query.annotation_select.values()]
    if any(each.contains_over_clause for each in selected):
        raise Unwalkable("cannot page a Window, which would see one page. Compute it in the loop.")
    columns = (part for each in selected if not each.contains_aggregate for part in each.flatten())
    if any(isinstance(each, Col) and _multiplies_rows(query, each.alias) for each in columns):
        raise Unwalkable("cannot page the values of a to-many relation. Page that model instead.")


def _multiplies_rows(query: Any, alias: str) -> bool:
    if (parent := query.alias_map[alias].parent_alias) is None:
        return False
    return query.alias_map[alias].join_field.one_to_many or _multiplies_rows(query, parent)


def order_of(rows: Any) -> list[str]:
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
    is_long = (
        field.get_internal_type() == "TextField"
        or (field.max_length or 0) > LONGEST_SORTED_BY_MYSQL
    )
    if is_long and connections[rows.db].vendor == "mysql":
        raise Unwalkable(f"cannot resume an order by {name}, a text too long to be sorted. {_FIX}")
    if getattr(field, "auto_now", False):
        raise Unwalkable(f"would meet each saved row again, in an order by {name}. {_FIX}")
    return field, isinstance(term, str) and term.startswith("-")
