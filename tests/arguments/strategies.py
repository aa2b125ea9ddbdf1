"""Nested values of every supported type, and a comparison that is stricter than ``==``."""
import dataclasses
from datetime import datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path, PurePosixPath, PureWindowsPath
from zoneinfo import ZoneInfo

import pytz
from hypothesis import strategies as st

from django_activejob import ApplicationJob
from tests.sample import models, values
from tests.sample.jobs import Noop

MARKERS = [
    "_aj_globalid",
    "_aj_serialized",
    "_aj_symbol_keys",
    "_aj_ruby2_keywords",
    "_aj_hash_with_indifferent_access",
    "_aj_class",
    "_aj_value",
]
AWKWARD = [
    "\x00",
    "\ud800",
    "\ud83d\ude00",
    "😀 %s %(a)s \\ ' \" ?",
    2**64,
    -(10**5000),
    1e22,
    -0.0,
    float("nan"),
    float("-inf"),
    Decimal("1.10"),
    Decimal("NaN"),
    timedelta.max,
    timedelta.min,
    datetime.max,
    datetime(2022, 10, 30, 2, 30, tzinfo=ZoneInfo("Europe/Berlin"), fold=1),
    datetime(2022, 3, 27, 2, 30, tzinfo=ZoneInfo("Europe/Berlin")),
    pytz.timezone("Europe/Berlin").localize(datetime(2022, 10, 30, 2, 30), is_dst=False),
    datetime(2022, 6, 1, tzinfo=pytz.utc),
    values.Access.READ | values.Access.WRITE,
    values.Access(0),
]
AWKWARD_DICTS = [
    *({marker: "gid://django/sample.Order/1"} for marker in MARKERS),
    {"b": 1, "a": 2, "\x00": 3},
    {1: "int", "1": "text", None: "none", (1, 2): "tuple"},
]

_text = st.text(st.characters(blacklist_categories=()), max_size=8) | st.sampled_from(MARKERS)
_zones = st.sampled_from(
    [None, timezone.utc, timezone(timedelta(hours=-3, minutes=-30)), ZoneInfo("America/New_York")]
)
_enums = [values.Colour, values.Level, values.Access, values.Size, values.Stars]

_hashable_leaves = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    _text,
    st.binary(max_size=8),
    st.decimals(allow_nan=False),
    st.uuids(),
    st.dates(),
    st.times(timezones=_zones),
    st.datetimes(timezones=_zones),
    st.timedeltas(),
    st.builds(range, st.integers(), st.integers(), st.integers().filter(bool)),
    st.builds(lambda kind, text: kind(text), st.sampled_from([Path, PurePosixPath]), _text),
    st.just(PureWindowsPath("C:/Users/a b")),
    st.sampled_from([member for enum in _enums for member in enum]),
    st.sampled_from([models.Order, models.ProxyOrder]),
    st.integers(0, len(AWKWARD) - 1).map(lambda index: AWKWARD[index]),
)
_keys = st.recursive(
    _hashable_leaves,
    lambda inner: st.tuples(inner, inner) | st.frozensets(inner, max_size=2),
    max_leaves=3,
)


def arguments(records=()):
    leaves = _hashable_leaves | st.sampled_from([*AWKWARD_DICTS, *records, values.Money(1, "EUR")])
    return st.recursive(
        leaves,
        lambda inner: st.one_of(
            st.lists(inner, max_size=4),
            st.lists(inner, max_size=4).map(tuple),
            st.sets(_keys, max_size=3),
            st.dictionaries(_text, inner, max_size=4),
            st.dictionaries(_keys, inner, max_size=3),
            st.builds(values.Point, inner, inner),
            st.builds(values.Box, inner),
            st.builds(values.Sealed, inner),
            st.builds(lambda first, second: Noop(first, second=second), inner, inner),
        ),
        max_leaves=15,
    )


keywords = st.dictionaries(_text, arguments(), max_size=3)


def fingerprint(value):
    """Text that differs when type, order, sign, precision or zone does, and is alike for NaNs."""
    if isinstance(value, ApplicationJob):
        inside = [value.job_id, value.args, value.kwargs]
    elif dataclasses.is_dataclass(value):
        inside = [getattr(value, field.name) for field in dataclasses.fields(value)]
    elif isinstance(value, dict):
        inside = value.items()
    elif isinstance(value, (set, frozenset)):
        inside = sorted(map(fingerprint, value))
    elif isinstance(value, (list, tuple)):
        inside = value
    elif isinstance(value, values.Money):
        inside = vars(value).values()
    elif isinstance(value, (datetime, time)):
        inside = [value.isoformat(), str(value.tzinfo), type(value.tzinfo).__name__, value.fold]
    else:
        return f"{type(value)} {hex(value) if type(value) is int else ascii(value)}"
    return f"{type(value)}({', '.join(map(fingerprint, inside))})"
