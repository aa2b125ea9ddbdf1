"""Moments in time. Inside the package each one is aware and in UTC, whatever ``USE_TZ`` says."""
from datetime import datetime, timezone, tzinfo
from zoneinfo import ZoneInfo

from django.conf import settings
from django.utils.timezone import get_current_timezone, get_default_timezone

from django_activejob.arguments.zones import iana_name, is_pytz
from django_activejob.text import quoted


def now() -> datetime:
    return datetime.now(timezone.utc)


def to_utc(moment: datetime, zone: tzinfo | None = None) -> datetime:
    """A naive moment is read in ``zone``, by default the current one."""
    if moment.tzinfo is timezone.utc:
        return moment
    if moment.utcoffset() is None:
        moment = moment.replace(tzinfo=with_fold_support(zone or get_current_timezone()))
    return moment.astimezone(timezone.utc)


def from_column(moment: datetime) -> datetime:
    """Without ``USE_TZ``, a model's times are naive and in the default zone."""
    return to_utc(moment, get_default_timezone())


def with_fold_support(zone: tzinfo) -> tzinfo:
    """Django 3.2 hands out pytz zones, which give wrong offsets unless used their own way."""
    name = iana_name(zone)
    return ZoneInfo(name) if name and is_pytz(zone) else zone


def checked_moment(value: object) -> datetime:
    """The ValueError for a bad value reads on from the name of the option that held it."""
    if not isinstance(value, datetime):
        raise ValueError(
            f"must be a datetime, not {quoted(value)}. For a length of time, use wait instead."
        )
    if not 1 < value.year < 9999:
        raise ValueError(f"must be in the years 2 to 9998, not {value}.")
    # Without USE_TZ, projects have only naive times, and Django's forms accept all of them.
    if settings.USE_TZ and not value.fold and to_utc(value) != to_utc(value.replace(fold=1)):
        if value.utcoffset() is None:
            raise ValueError(
                f"{value} is ambiguous or does not exist in {get_current_timezone()}, because "
                "the clocks change then. Give a datetime with a time zone."
            )
    return to_utc(value)
