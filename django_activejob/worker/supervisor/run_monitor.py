"""Pass people's instructions on to the processes, and report what those are running."""
import time
from contextlib import suppress
from typing import Callable, NamedTuple, Sequence

from django import db

from django_activejob.adapters.fetching.all_sources import Backend
from django_activejob.adapters.monitoring import instructions
from django_activejob.adapters.monitoring.running_jobs import Run, RunReporter
from django_activejob.models import sqlite
from django_activejob.models.base import job_connection
from django_activejob.processes import process_name
from django_activejob.worker.supervisor.child import Child

READ_EVERY = 1.0


class _Start(NamedTuple):
    child: Child
    ticket: int
    began: float


class RunMonitor:
    def __init__(self, backend: Backend, children: Callable[[], Sequence[Child]]) -> None:
        self._backend, self._children = backend, children
        self._runs: dict[_Start, Run] = {}
        self._reporter = RunReporter()
        self._has_cancellations = False

    def read_instructions(self) -> None:
        """It is apart from the rest, so that no broker can hold up a pause."""
        standing = instructions.read()
        self._has_cancellations = bool(standing.cancelled)
        for child in self._children():
            child.shared.pauses_mark = instructions.mark_of(standing.paused)

    def check_runs(self) -> None:
        self._runs = {start: run for c in self._children() for start, run in self._runs_of(c)}
        if self._has_cancellations:
            # Read after the runs, so that none is stopped which a person has retried since.
            cancelled = instructions.read().cancelled
            for start, run in self._runs.items():
                if run.job.job_id in cancelled:
                    start.child.cancel(start.ticket, start.began)
            instructions.settle_cancellations()
        with suppress(db.OperationalError), sqlite.without_waiting(job_connection()):
            self._reporter.report(list(self._runs.values()))  # Or else at the next look.

    def _runs_of(self, child: Child) -> list[tuple[_Start, Run]]:
        starts = [_Start(child, *each) for each in child.starts().items()]
        runs = {start: self._runs[start] for start in starts if start in self._runs}
        if new := {start.ticket: start for start in starts if start not in runs}:
            for ticket, label in self._backend.labels(child.worker_id, new).items():
                began = time.time() - (time.monotonic() - new[ticket].began)
                process = process_name(child.process.pid)
                runs[new[ticket]] = Run(label, began, process, child.worker_id)
        return list(runs.items())
