"""What the counts of runs say, over time and by class."""
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timezone
from itertools import accumulate
from typing import NamedTuple

from django.db.models import Sum

from django_activejob.models import RunCount, State
from django_activejob.models.run_count import (
    BANDS,
    BY_HOUR,
    BY_MINUTE,
    CLASSES_BY_HOUR,
    CLASSES_IN_ALL,
    DAY,
    HOUR,
    MINUTE,
    Series,
)


class Period(NamedTuple):
    series: Series
    step: int
    steps: int


PERIODS = {
    "hour": Period(BY_MINUTE, MINUTE, 60),
    "day": Period(BY_HOUR, HOUR, 24),
    "week": Period(BY_HOUR, 4 * HOUR, 42),
}


@dataclass
class Runs:
    by_outcome: Counter[str] = field(default_factory=Counter)
    by_band: list[int] = field(default_factory=lambda: [0] * len(BANDS))
    seconds_by_band: list[float] = field(default_factory=lambda: [0] * len(BANDS))

    @property
    def total(self) -> int:
        return self.by_outcome.total()

    @property
    def failure_rate(self) -> float:
        """The share that left their job failed, or waiting for a retry."""
        return (self.by_outcome[State.FAILED] + self.by_outcome[State.RETRYING]) / (self.total or 1)

    def seconds_at(self, share: float) -> float | None:
        """The mean of the band in which that share of the runs is reached."""
        for runs, seconds, so_far in zip(
            self.by_band, self.seconds_by_band, accumulate(self.by_band)
        ):
            if runs and so_far >= share * self.total:
                return seconds / runs
        return None


def runs_over(period: Period) -> dict[datetime, Counter[str]]:
    """By the start of each step, and by outcome. The last step is still going on."""
    last = int(time.time() // period.step)
    steps: dict[int, Counter[str]] = {
        n: Counter() for n in range(last - period.steps + 1, last + 1)
    }
    rows = RunCount.objects.filter(series=period.series.id, start__gte=min(steps) * period.step)
    for start, outcome, runs in rows.values_list("start", "outcome", "runs"):
        steps[min(start // period.step, last)][outcome] += runs  # A worker's clock may be ahead.
    return {
        datetime.fromtimestamp(n * period.step, timezone.utc): runs for n, runs in steps.items()
    }


def runs_of_the_last_day() -> dict[str, Runs]:
    return _by_class(CLASSES_BY_HOUR, since=time.time() - DAY + HOUR)


def runs_ever() -> dict[str, Runs]:
    return _by_class(CLASSES_IN_ALL, since=0)


def _by_class(series: Series, since: float) -> dict[str, Runs]:
    rows = RunCount.objects.filter(series=series.id, start__gte=series.start_of(since))
    sums = rows.values_list("job_class", "outcome", "band").annotate(Sum("runs"), Sum("seconds"))
    found: dict[str, Runs] = defaultdict(Runs)
    for name, outcome, band, runs, seconds in sums.order_by():
        found[name].by_outcome[outcome] += runs
        found[name].by_band[band] += runs
        found[name].seconds_by_band[band] += seconds
    return dict(found)
