"""Run recorded jobs in the test's own thread and transaction, as nearly as a worker would."""
from contextlib import ExitStack
from typing import Any, Iterable

from django import db
from django.db import transaction

from django_activejob.adapters.test import Entry, TestAdapter
from django_activejob.core import deserializing, execution, locale
from django_activejob.core.calling import require_no_event_loop
from django_activejob.core.job import ApplicationJob
from django_activejob.core.outcome import Outcome, State
from django_activejob.core.transactions import open_transactions, take_the_projects_hooks

MOST_ENDLESS_RUNS = 100
MOST_ROUNDS = 1000

__tracebackhide__ = __unittest = True


def drain(adapter: TestAdapter, performed: list[ApplicationJob]) -> int:
    """In rounds, so that a job which retries until another has run gets its way."""
    runs = 0
    for _ in range(MOST_ROUNDS + 1):
        if not (count := run_once_each(adapter.waiting(), performed, MOST_ENDLESS_RUNS)):
            return runs
        runs += count
    raise AssertionError(
        f"drain() gave up after {MOST_ROUNDS:,} rounds, as there is still more to run: "
        f"{performed[-1].job_name} may enqueue jobs for ever. "
        "Call perform_enqueued() for each round that the test needs."
    )


@locale.preserved()
def run_once_each(
    entries: Iterable[Entry], performed: list[ApplicationJob], most_runs: int | None = None
) -> int:
    count = 0
    for entry in sorted(entries, key=_place_in_the_queue):
        # One with no perform is another program's to run.
        if hasattr(entry.job, "perform") and not entry.is_gone:
            outcome = _run(entry, performed)
            count += 1
            if most_runs and _is_endless(outcome) and outcome.job.executions >= most_runs:
                raise AssertionError(_describe_endless(outcome)) from outcome.error
    return count


def _place_in_the_queue(entry: Entry) -> tuple[float, int]:
    due = entry.job.scheduled_at
    return due.timestamp() if due else 0, entry.job.priority


def _run(entry: Entry, performed: list[ApplicationJob]) -> Outcome:
    require_no_event_loop(entry.job.perform, "await sync_to_async(jobs.drain)()")
    entry.is_running = True
    try:
        performed.append(deserializing.as_delivered(entry.job))
        performed[-1].executions += 1
        outcome = execution.run(deserializing.as_delivered(entry.job), _perform_as_in_autocommit)
    finally:
        entry.is_running, entry.has_ended = False, True
    if outcome.postponed and outcome.error:  # No deploy or repair can come in between.
        raise outcome.error
    if outcome.state is State.RETRYING:
        entry.job, entry.has_ended = deserializing.as_delivered(outcome.job), False
    outcome.raise_if_failed()
    return outcome


def _perform_as_in_autocommit(job: ApplicationJob) -> Any:
    """A ``TestCase`` never commits, so it would call none of the job's ``on_commit`` hooks."""
    transactions: list[Any] = open_transactions()
    starts = [len(each.run_on_commit) for each in transactions]
    try:
        return _perform_in_savepoints(job, transactions)
    finally:
        for connection, start in zip(transactions, starts):
            while hooks := take_the_projects_hooks(connection, start):
                for hook in hooks:
                    hook()


def _perform_in_savepoints(job: ApplicationJob, transactions: list[Any]) -> Any:
    """A failed query would break the test's transaction. Any other error leaves the writes."""
    with ExitStack() as savepoints:
        for connection in transactions:
            savepoints.enter_context(transaction.atomic(connection.alias))
        try:
            return execution.perform_atomically_if_asked(job)
        except BaseException as error:
            if not isinstance(error, db.Error):
                savepoints.close()
            raise


def _is_endless(outcome: Outcome) -> bool:
    _, allowed = outcome.attempts
    return outcome.state is State.RETRYING and allowed is None


def _describe_endless(outcome: Outcome) -> str:
    cause = f"raised {outcome.error!r}" if outcome.error else "called retry_job()"
    return (
        f"drain() gave up on {outcome.job.job_name}, which has run {outcome.job.executions} times "
        f"and may retry for ever. The last time, it {cause}. Let it succeed, give its rule a "
        "number of attempts, or call perform_enqueued() for each run that the test needs."
    )
