"""Lengths of time, which users give as seconds or as a timedelta."""
from datetime import timedelta
from decimal import Decimal
from numbers import Real

from django.utils.formats import number_format
from django.utils.translation import gettext

from django_activejob.text import quoted

# Far enough for any use, and near enough for every database's dates.
LONGEST = timedelta(days=365 * 1000)


def to_timedelta(value: object) -> timedelta:
    """The ValueError for a bad value reads on from the name of the option that held it."""
    if isinstance(value, timedelta):
        seconds: Real | Decimal | float = value.total_seconds()
    elif isinstance(value, (Real, Decimal)) and not isinstance(value, bool):
        seconds = value
    else:
        raise ValueError(
            f"must be a number of seconds or a timedelta, not {quoted(value)}. "
            "Write 90 or timedelta(minutes=5), say."
        )
    if seconds != seconds or abs(seconds) > LONGEST.total_seconds():  # type: ignore[operator]
        raise ValueError(
            f"must be a finite number of seconds, under 1,000 years, not {quoted(value)}."
        )
    return value if isinstance(value, timedelta) else timedelta(seconds=float(seconds))


def to_positive_timedelta(value: object) -> timedelta:
    duration = to_timedelta(value)
    if duration <= timedelta(0):
        raise ValueError(f"must be more than zero, not {quoted(value)}.")
    return duration


def in_words(seconds: float) -> str:
    """Short, and to two digits or so: ``0.4 ms``, ``12 s``, ``3.5 h``."""
    units = [
        (172_800, 86_400, gettext("%s days")),
        (5400, 3600, gettext("%s h")),
        (120, 60, gettext("%s min")),
        (0.9995, 1, gettext("%s s")),
    ]
    fitting = ((size, text) for least, size, text in units if seconds >= least)
    size, text = next(fitting, (0.001, gettext("%s ms")))
    amount = float(f"{seconds / size:.2g}") if seconds / size < 10 else round(seconds / size)
    return (text % number_format(f"{round(amount, 3):g}")).replace(" ", "\N{NO-BREAK SPACE}")
