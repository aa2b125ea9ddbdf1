"""Repeat heats in turn, so that a slow minute costs all contenders alike, and take medians."""
import statistics
import sys

from tests.benchmarks.race.heats import TRICKLED_JOBS, Heat

FEWEST_JOBS = 300


class Entry:
    """One contender in one event. A heat has as many jobs as it drains in ``seconds``."""

    def __init__(self, servers, contender, event, seconds):
        self._servers, self._contender, self._event = servers, contender, event
        self._seconds, self._jobs = seconds, FEWEST_JOBS
        self._options = [event.threads] if event.threads else contender.threads
        self.threads = self._options[-1]

    def try_out(self):
        """Find how many jobs it needs, and which number of threads suits it best."""
        if self._event.way != "trickle":
            self.run()
            if len(self._options) > 1:
                self.threads = max(self._options, key=lambda each: self.run(each)["drain"])

    def run(self, threads=None):
        threads = threads or self.threads
        jobs = TRICKLED_JOBS if self._event.way == "trickle" else self._jobs
        with Heat(self._servers, self._contender, self._event, jobs) as heat:
            figures = heat.run(threads)
        if "drain" in figures:
            rate = min(figures["drain"], 2 * figures["bulk"])
            self._jobs = max(int(rate * self._seconds), FEWEST_JOBS)
        shown = ", ".join(f"{name} {value:.4g}" for name, value in figures.items())
        print(f"{self._contender.name}, {threads} threads, {jobs} jobs: {shown}", file=sys.stderr)
        return figures


def medians(servers, contenders, event, seconds=1.5, rounds=3):
    """Each contender's figures, and its ``threads``."""
    entries = {each: Entry(servers, each, event, seconds) for each in contenders}
    for entry in entries.values():
        entry.try_out()
    heats = [{each: entry.run() for each, entry in entries.items()} for _ in range(rounds)]
    return {
        each: {
            **{name: statistics.median(r[each][name] for r in heats) for name in heats[0][each]},
            "threads": entry.threads,
        }
        for each, entry in entries.items()
    }
