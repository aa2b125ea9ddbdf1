"""When a schedule's slots are. Each ValueError here reads on from the name of an option."""
import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cronsim.cronsim import CronSim, CronSimError, Field
from django.conf import settings

from django_activejob.arguments.zones import iana_name
from django_activejob.durations import to_timedelta
from django_activejob.text import did_you_mean, quoted

SHORTEST_INTERVAL = timedelta(seconds=1)

_OTHER_FORMS = " Write '0 9 * * *', say. For seconds give every=, and for a zone time_zone=."
_ALIASES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_FIELDS = {
    "minute": "0 to 59",
    "hour": "0 to 23",
    "day of the month": "1 to 31, or L",
    "month": "1 to 12, or a name",
    "day of the week": "0 to 7, or a name",
}
_CYCLES = (60, 24, 31, 12, 7)
_FULL_NAMES = (
    "january february march april june july august september october november december "
    "monday tuesday wednesday thursday friday saturday sunday"
).split()


@dataclass(frozen=True)
class Cron:
    expression: str
    given_zone: str | None

    @property
    def zone(self) -> str:
        return self.given_zone or settings.TIME_ZONE or "UTC"

    def __str__(self) -> str:
        return f"{self.expression} {self.zone}"

    def after(self, moment: datetime, slot: datetime | None = None) -> datetime:
        times = CronSim(self.expression, moment.astimezone(ZoneInfo(self.zone)))
        # Started in an hour that repeats, it may give a time from the first of the two.
        return next(utc for each in times if (utc := each.astimezone(timezone.utc)) > moment)


@dataclass(frozen=True)
class Interval:
    length: timedelta

    def __str__(self) -> str:
        return f"every {self.length.total_seconds():.15g} s"

    def after(self, moment: datetime, slot: datetime | None = None) -> datetime:
        """In step with an earlier slot, so that late runs do not add up to a drift."""
        slot = slot or moment
        return slot + self.length * ((moment - slot) // self.length + 1)


def checked_expression(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(
            f"must be text, such as '30 2 * * *', not {quoted(value)}. Or give every=."
        )
    text = re.sub(" ?([,/-]) ?", r"\1", " ".join(value.lower().split()))
    if text.startswith("@") and text not in _ALIASES:
        raise ValueError(f"{quoted(value)} is none of {', '.join(_ALIASES)}.")
    text = re.sub("|".join(_FULL_NAMES), lambda name: name[0][:3], _ALIASES.get(text, text))
    if len(parts := text.split()) != len(_FIELDS):
        raise ValueError(
            f"{quoted(value)} must have five fields: {', '.join(_FIELDS)}."
            + (did_you_mean(text, _ALIASES) or _OTHER_FORMS)
        )
    parts[-1] = re.sub(r"(?<=[^0n]-)sun\b", "7", parts[-1])  # As in sat-sun.
    for field, part, (name, allowed) in zip(Field, parts, _FIELDS.items()):
        try:
            field.parse(part)
        except (CronSimError, TypeError) as error:
            reason = f"{error}. " if isinstance(error, CronSimError) else ""
            raise ValueError(
                f"{quoted(value)} has {quoted(part)} for the {name}. {reason}That takes {allowed}."
            ) from None
    for part, cycle in zip(parts, _CYCLES):
        if any(int(step) > cycle for step in re.findall(r"/(\d+)", part)):
            raise ValueError(
                f"{quoted(value)} has {quoted(part)}, but cron starts counting again after "
                f"{cycle}. For a longer interval, give every=."
            )
    try:
        CronSim(text := " ".join(parts), datetime.now())
    except CronSimError:
        raise ValueError(f"{quoted(value)} names a day that none of its months has.") from None
    return text


def checked_zone(value: object) -> str:
    name = iana_name(value) if isinstance(value, tzinfo) else value
    if not isinstance(name, str):
        raise ValueError(f"must be a name, such as 'Europe/Berlin', not {quoted(value)}.")
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        known = {each.lower(): each for each in available_timezones()}
    if found := known.get("_".join(name.lower().split())):
        return found
    nearest = did_you_mean(name, known.values()) or " Name one such as 'Europe/Berlin'."
    raise ValueError(f"{quoted(name)} is no time zone.{nearest}")


def checked_interval(value: object) -> timedelta:
    if (length := to_timedelta(value)) < SHORTEST_INTERVAL:
        raise ValueError(f"must be a second or more, not {quoted(value)}.")
    return length
