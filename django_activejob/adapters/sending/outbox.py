"""Enqueue to a broker: at once where that is possible, and otherwise by way of a row."""
from collections import defaultdict
from contextlib import suppress
from copy import copy
from functools import partial

from django import db

from django_activejob.adapters.broker import BrokerAdapter
from django_activejob.adapters.database import inserting
from django_activejob.adapters.sending.leases import Lease
from django_activejob.adapters.sending.routes import (
    CALLERS_PATIENCE,
    Jobs,
    Route,
    is_early,
    send_along,
)
from django_activejob.core import payloads
from django_activejob.core.job import ApplicationJob
from django_activejob.core.sending import after_commit
from django_activejob.core.transactions import are_on_the_job_tables, open_transactions


def accept(adapter: BrokerAdapter, jobs: Jobs) -> None:
    sorted_jobs = _SortedJobs(adapter, jobs)
    if not (transactions := open_transactions()):
        sorted_jobs.send()
    elif are_on_the_job_tables(transactions):
        sorted_jobs.write_all()
        after_commit(transactions, jobs, lambda jobs: sorted_jobs.send_written())
    else:
        after_commit(transactions, jobs, lambda jobs: sorted_jobs.send())


class _SortedJobs:
    """The jobs of one call, sorted by what each needs. Building it raises if one cannot go."""

    def __init__(self, adapter: BrokerAdapter, jobs: Jobs) -> None:
        self._waiting: list[ApplicationJob] = []
        self._direct: dict[Route, list[ApplicationJob]] = defaultdict(list)
        self._with_rows: dict[Route, list[ApplicationJob]] = defaultdict(list)
        for job in jobs:
            route = adapter.route_of(job)
            job.provider_job_id = adapter.provider_id(job, job.job_id.replace("-", ""))
            is_tracked = job.track_status and hasattr(job, "perform")
            if is_early(job) and (is_tracked or not adapter.keeps_waiting_jobs):
                self._waiting.append(job)
            elif is_tracked:
                payloads.mark_as_having_a_record(payloads.of(job))
                self._with_rows[route].append(job)
            else:
                self._direct[route].append(job)

    def send(self) -> None:
        """Outside any transaction."""
        if self._waiting or self._with_rows:
            inserting.with_a_second_try(self._write)
            self.send_written()
        for route, jobs in self._direct.items():
            if unsent := send_along(route, jobs, CALLERS_PATIENCE):
                rows = inserting.rows_for(unsent.jobs)
                inserting.with_a_second_try(partial(inserting.insert_unsent, rows, None))

    def write_all(self) -> None:
        """In the caller's transaction, so that a crash after its commit loses none."""
        for route, jobs in self._direct.items():
            self._with_rows[route] += jobs
        self._write()

    def send_written(self) -> None:
        for route, jobs in self._with_rows.items():
            lease = copy(self._lease)  # Each route renews it for its own rows.
            with suppress(db.Error):  # Their rows are safe, and a dispatcher will find them.
                if unsent := lease.send(route, jobs):
                    lease.release(unsent.jobs)

    def _write(self) -> None:
        self._lease = Lease(CALLERS_PATIENCE)
        due = [job for jobs in self._with_rows.values() for job in jobs]
        for jobs, leased_until in [(self._waiting, None), (due, self._lease.until)]:
            if jobs:
                inserting.insert_unsent(inserting.rows_for(jobs), leased_until)
