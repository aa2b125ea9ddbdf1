"""Count runs in memory, and add them to the table now and then."""
import time
from bisect import bisect_right
from collections import Counter, defaultdict
from typing import Any

from django import db

from django_activejob.batching import MOST_PARAMETERS, chunks
from django_activejob.core.events import logger
from django_activejob.core.outcome import Outcome, State
from django_activejob.models import RunCount, bulk, sqlite
from django_activejob.models.base import job_connection
from django_activejob.models.run_count import ALL_SERIES, BANDS, KEY
from django_activejob.text import in_one_line

FLUSH_EVERY = 2.0
ROWS_PER_STATEMENT = MOST_PARAMETERS // (len(KEY) + 2)


class Tally:
    """Any thread may note a run, and one at a time may flush."""

    def __init__(self) -> None:
        self._durations: dict[tuple[str, State], list[float]] = defaultdict(list)
        self._sums: dict[tuple[Any, ...], Counter[str]] = defaultdict(Counter)  # By KEY.
        self._flush_from = 0.0

    @property
    def has_any(self) -> bool:
        return bool(self._sums or any(list(self._durations.values())))

    def note(self, outcome: Outcome) -> Outcome:
        if not outcome.postponed:
            self._durations[outcome.job.job_name, outcome.state].append(outcome.duration)
        return outcome

    def flush_if_due(self) -> None:
        if time.monotonic() >= self._flush_from:
            with sqlite.without_waiting(job_connection()):
                self.flush()
            self._flush_from = time.monotonic() + FLUSH_EVERY

    def flush(self) -> None:
        """It never raises, since no job should wait for a chart."""
        try:
            self._sum_up()
            # In one order, so that two processes cannot deadlock.
            for keys in chunks(sorted(self._sums), ROWS_PER_STATEMENT):
                rows = [{**dict(zip(KEY, key)), **self._sums[key]} for key in keys]
                bulk.insert_or_add(RunCount, rows, KEY)
                for key in keys:
                    del self._sums[key]
        except (db.OperationalError, db.InterfaceError):
            pass  # The rest is kept for the next time.
        except db.Error as error:
            logger.warning("Dropped some counts of runs: %s", in_one_line(error))
            self._sums.clear()

    def _sum_up(self) -> None:
        for (name, state), noted in list(self._durations.items()):
            if durations := sorted(noted[:]):
                del noted[: len(durations)]  # Others may be adding to it.
                ends = [bisect_right(durations, longest) for longest in BANDS]
                for band, (start, end) in enumerate(zip([0, *ends], ends)):
                    if start < end:
                        self._add(name, state.value, band, durations[start:end])

    def _add(self, name: str, outcome: str, band: int, durations: list[float]) -> None:
        amounts, now = {"runs": len(durations), "seconds": sum(durations)}, time.time()
        name = RunCount._meta.get_field("job_class").get_db_prep_save(name, job_connection())
        for series in ALL_SERIES:
            detail = (name, outcome, band) if series.is_detailed else ("", outcome, 0)
            self._sums[(series.id, series.start_of(now), *detail)].update(amounts)
