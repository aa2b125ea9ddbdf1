"""Runs over time as stacked bars, in the units of an SVG that is 100 high."""
import math
from collections import Counter
from datetime import datetime
from typing import NamedTuple

from django.utils import formats, timezone
from django.utils.translation import gettext_lazy as _

from django_activejob import operations
from django_activejob.models import State

LABELS = {"hour": _("Hour"), "day": _("Day"), "week": _("Week")}
# From the bottom up, so that failures stand on the axis and can be compared.
OUTCOMES = {
    State.FAILED: _("Failed"),
    State.RETRYING: _("Retried"),
    State.DISCARDED: _("Discarded"),
    State.FINISHED: _("Finished"),
}
TICKS = 6
THINNEST = 1.5  # One failure among a million runs still shows.


class Segment(NamedTuple):
    outcome: str
    label: str
    runs: int
    top: float = 0
    height: float = 0


class Bar(NamedTuple):
    time: str
    segments: list[Segment]


class Chart(NamedTuple):
    period: str
    periods: list[tuple[str, str]]
    bars: list[Bar]
    ticks: list[str]
    scale: list[int]  # From the top down.
    totals: list[Segment]
    step: int


def chart_for(typed: str) -> Chart:
    name = typed.strip().lower() if typed.strip().lower() in LABELS else "hour"
    runs = operations.runs_over(operations.PERIODS[name])
    highest = _round_up(max(each.total() for each in runs.values()))
    bars = [Bar(_time(start, name), _stack(each, highest)) for start, each in runs.items()]
    totals = sum(runs.values(), Counter[str]())
    return Chart(
        name,
        list(LABELS.items()),
        bars,
        ticks=[bar.time for bar in bars[:: len(bars) // TICKS]],
        scale=[highest, highest // 2, 0],
        totals=[Segment(each, label, totals[each]) for each, label in reversed(OUTCOMES.items())],
        step=operations.PERIODS[name].step,
    )


def _stack(runs: Counter[str], highest: int) -> list[Segment]:
    segments, top = [], 100.0
    for outcome, label in OUTCOMES.items():
        if runs[outcome]:
            height = round(min(max(runs[outcome] / highest * 100, THINNEST), top), 2)
            top = round(top - height, 2)
            segments.append(Segment(outcome, label, runs[outcome], top, height))
    return segments


def _round_up(runs: int) -> int:
    """To an even number with few digits."""
    unit = 10 ** int(math.log10(max(runs, 1)))
    return next(n * unit for n in (1, 2, 3, 4, 6, 8, 10) if n * unit >= runs and n * unit % 2 == 0)


def _time(start: datetime, period: str) -> str:
    return formats.date_format(timezone.localtime(start), "D H:i" if period == "week" else "H:i")
