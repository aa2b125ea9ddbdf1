"""Dates, times and durations, in the forms that Rails reads."""
import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from importlib import import_module
from typing import Any
from zoneinfo import ZoneInfo

from django_activejob.arguments.scalars import AsText, Symbol
from django_activejob.arguments.serializer import BuiltinSerializer
from django_activejob.arguments.wire import PYTHON, RAILS
from django_activejob.arguments.zones import iana_name, is_pytz

_MICROSECOND = timedelta(microseconds=1)
_NANOSECONDS = re.compile(r"(?<=\.\d{6})\d+")


def parse_datetime(text: str) -> datetime:
    """Rails writes ``Z`` and nine digits, and ``fromisoformat`` reads neither."""
    text = text.replace("Z", "+00:00")
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return datetime.fromisoformat(_NANOSECONDS.sub("", text))


def _clock_fields(value: datetime | time) -> dict[str, Any]:
    fields: dict[str, Any] = {"value": value.isoformat()}
    if name := iana_name(value.tzinfo):
        fields["time_zone"] = name
        if is_pytz(value.tzinfo):
            fields["pytz"] = True
    if value.fold:
        fields["fold"] = 1
    return fields


def _zone(data: dict[str, Any]) -> tzinfo:
    if data.get("pytz"):  # Its values do not always equal zoneinfo's.
        with suppress(ImportError):  # Django 3.2 brings it, and an upgrade may have removed it.
            return import_module("pytz").timezone(data["time_zone"])
    return ZoneInfo(data["time_zone"])


class DateSerializer(AsText):
    type = date
    name = RAILS + "DateSerializer"

    def deserialize(self, data: dict[str, Any]) -> date:
        return date.fromisoformat(data["value"])


class TimeOfDaySerializer(BuiltinSerializer):
    type = time
    name = PYTHON + "TimeOfDay"

    def serialize(self, value: time) -> dict[str, Any]:
        return _clock_fields(value)

    def deserialize(self, data: dict[str, Any]) -> time:
        value = time.fromisoformat(data["value"]).replace(fold=data.get("fold", 0))
        return value.replace(tzinfo=_zone(data)) if "time_zone" in data else value


class DateTimeSerializer(BuiltinSerializer):
    type = datetime
    name = RAILS + "TimeWithZoneSerializer"

    def serialize(self, value: datetime) -> dict[str, Any]:
        return _clock_fields(value)

    def deserialize(self, data: dict[str, Any]) -> datetime:
        value = parse_datetime(data["value"]).replace(fold=data.get("fold", 0))
        if "time_zone" not in data:
            return value
        zone = _zone(data)
        # Keeping the clock reading, where it agrees, preserves a time in a skipped hour.
        same_reading = value.replace(tzinfo=zone)
        if same_reading.utcoffset() == value.utcoffset():
            return same_reading
        return value.astimezone(zone)


class RubyTimeSerializer(DateTimeSerializer):
    """Only read: the first serializer that handles a type is the one that writes it."""

    name = RAILS + "TimeSerializer"


class RubyDateTimeSerializer(DateTimeSerializer):
    name = RAILS + "DateTimeSerializer"


class DurationSerializer(BuiltinSerializer):
    type = timedelta
    name = RAILS + "DurationSerializer"

    def serialize(self, value: timedelta) -> dict[str, Any]:
        seconds = value.total_seconds() if value.microseconds else value // timedelta(seconds=1)
        # A float cannot hold every microsecond of a long duration.
        exact = {"microseconds": value // _MICROSECOND} if value.microseconds else {}
        return {"value": seconds, "parts": [[Symbol("seconds"), seconds]], **exact}

    def deserialize(self, data: dict[str, Any]) -> timedelta:
        if "microseconds" in data:
            return data["microseconds"] * _MICROSECOND
        return timedelta(seconds=data["value"])
