"""A schedule's times in words, from what cronsim makes of them."""
from datetime import datetime
from itertools import groupby
from typing import Any, Callable, Collection

from cronsim.cronsim import CronSim
from django.contrib.humanize.templatetags.humanize import ordinal
from django.utils.dates import MONTHS, WEEKDAYS
from django.utils.text import capfirst, get_text_list
from django.utils.translation import gettext, ngettext

from django_activejob.flow.schedules.timing import Cron, Interval

MOST_TIMES_LISTED = 6


def in_words(timing: Cron | Interval) -> str:
    if isinstance(timing, Interval):
        return str(capfirst(_every(timing.length.total_seconds())))
    cron = CronSim(timing.expression, datetime.now())
    months = gettext("in %s") % _listed(cron.months, MONTHS.get) if len(cron.months) < 12 else ""
    has_fixed_times = len(cron.minutes) * len(cron.hours) <= MOST_TIMES_LISTED
    days = _days(cron) or (gettext("every day") if has_fixed_times else "")
    times = _fixed_times(cron) if has_fixed_times else _repeated_times(cron)
    return str(capfirst(", ".join(filter(None, [times, days, months]))))


def _every(seconds: float) -> str:
    units: list[tuple[int, Callable[[int], str]]] = [
        (86_400, lambda n: ngettext("every day", "every %(n)s days", n)),
        (3600, lambda n: ngettext("every hour", "every %(n)s hours", n)),
        (60, lambda n: ngettext("every minute", "every %(n)s minutes", n)),
    ]
    for size, words in units:
        if seconds % size == 0:
            return words(int(seconds // size)) % {"n": int(seconds // size)}
    words_for_seconds = ngettext("every second", "every %(n)s seconds", 1 + (seconds != 1))
    return words_for_seconds % {"n": f"{seconds:.15g}"}


def _fixed_times(cron: CronSim) -> str:
    times = [f"{h:02}:{m:02}" for h in sorted(cron.hours) for m in sorted(cron.minutes)]
    return gettext("at %s") % get_text_list(times, gettext("and"))


def _repeated_times(cron: CronSim) -> str:
    first, last = min(cron.minutes), max(cron.minutes)
    if (hours := _step_of(cron.hours, 24)) > 1 and first == last:
        start = f"{min(cron.hours):02}:{first:02}"
        return gettext("%(every)s, from %(start)s") % {
            "every": _every(hours * 3600),
            "start": start,
        }
    if not first and (minutes := _step_of(cron.minutes, 60)):
        text = _every(minutes * 60)
    else:
        text = gettext("at minute %s of each hour") % _listed(cron.minutes)
    spans = [f"{run[0]:02}:{first:02}–{run[-1]:02}:{last:02}" for run in _runs(cron.hours)]
    return text if hours == 1 else f"{text}, {get_text_list(spans, gettext('and'))}"


def _step_of(numbers: Collection[int], cycle: int) -> int:
    """Zero unless they are evenly spread around the cycle."""
    step, is_uneven = divmod(cycle, len(numbers))
    return 0 if is_uneven or set(numbers) != set(range(min(numbers), cycle, step)) else step


def _days(cron: CronSim) -> str:
    """A day counts if it is named in either way."""
    dates = {day for day in cron.days if day != CronSim.LAST}
    weekdays = {(day - 1) % 7 for day in cron.weekdays if isinstance(day, int)}
    if len(dates) == 31 or len(weekdays) == 7:
        return ""
    parts = [_listed(weekdays, WEEKDAYS.get)] if weekdays else []
    for day, nth in sorted({(e[0] % 7, e[1]) for e in cron.weekdays if isinstance(e, tuple)}):
        which = gettext("last") if nth == CronSim.LAST else ordinal(nth)
        text = gettext("the %(which)s %(day)s of the month")
        parts.append(text % {"which": which, "day": WEEKDAYS[(day - 1) % 7]})
    if dates:
        parts.append(gettext("the %s of the month") % _listed(dates, ordinal))
    if CronSim.LAST in cron.days:
        parts.append(gettext("the last day of the month"))
    return gettext("on %s") % get_text_list(parts, gettext("and on"))


def _listed(numbers: Collection[int], name: Callable[[int], Any] = str) -> str:
    parts: list[str] = []
    for run in _runs(numbers):
        ends = {"first": name(run[0]), "last": name(run[-1])}
        is_long = len(run) > 2
        parts += [gettext("%(first)s to %(last)s") % ends] if is_long else map(str, map(name, run))
    return str(get_text_list(parts, gettext("and")))


def _runs(numbers: Collection[int]) -> list[list[int]]:
    runs = groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    return [[number for _, number in run] for _, run in runs]
