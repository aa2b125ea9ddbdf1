"""Repeat heats in turn, so that a slow minute costs all contenders alike, and take medians."""
import statistics
import sys

from tests.benchmarks.race.heats import TRICKLED_JOBS, Heat

FEWEST_JOBS = 300


class Entry:
    """One contender in one event. A heat has as many jobs as the last drained in ``seconds``."""

    def __init__(self, servers, contender, event, threads, seconds):
        self.contender, self.heats = contender, []
        self._servers, self._event, self._threads, self._seconds = servers, event, threads, seconds
        self._jobs = TRICKLED_JOBS if event.way == "trickle" else FEWEST_JOBS

    def run(self):
        with Heat(self._servers, self.contender, self._event, self._jobs) as heat:
            figures = {**heat.run(self._threads), "threads": self._threads}
        shown = ", ".join(f"{name} {value:.5g}" for name, value in figures.items())
        print(f"{self.contender.name}, {self._jobs} jobs: {shown}", file=sys.stderr)
        if "drain" in figures:
            rate = min(figures["drain"], 2 * figures["bulk"])
            self._jobs = max(int(rate * self._seconds), FEWEST_JOBS)
        return figures

    def medians(self):
        return {
            name: statistics.median(each[name] for each in self.heats) for name in self.heats[0]
        }


def medians(servers, contenders, event, seconds=1.5, rounds=3):
    """Each contender's figures, with the number of threads that suits it best."""
    entries = [
        Entry(servers, each, event, threads, seconds)
        for each in contenders
        for threads in ([event.threads] if event.threads else each.threads)
    ]
    if event.way != "trickle":
        for entry in entries:
            entry.run()  # Only to size the first heat that counts.
    for _ in range(rounds):
        for entry in entries:
            entry.heats.append(entry.run())
    return {
        each: max((e.medians() for e in entries if e.contender is each), key=_speed)
        for each in contenders
    }


def _speed(figures):
    return figures.get("drain") or -figures["latency"]
