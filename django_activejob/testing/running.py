"""Run recorded jobs in the test's own thread and transaction, as nearly as a worker would."""
from typing import Iterable

from django_activejob.adapters.test import Entry, TestAdapter
from django_activejob.core import clock, deserializing, execution, locale
from django_activejob.core.calling import require_no_event_loop
from django_activejob.core.job import ApplicationJob
from django_activejob.core.outcome import Outcome, State
from django_activejob.testing.transactions import InTheTestsTransaction

MOST_ENDLESS_RUNS = 100
MOST_ROUNDS = 1000
MOST_RUNS = 200_000  # Jobs that multiply would take too long to reach that many rounds.

__tracebackhide__ = __unittest = True


def drain(adapter: TestAdapter, performed: list[ApplicationJob]) -> int:
    """In rounds, so that a job which retries until another has run gets its way."""
    runs = rounds = 0
    while count := run_once_each(adapter.waiting(), performed, MOST_ENDLESS_RUNS):
        runs, rounds = runs + count, rounds + 1
        if (rounds >= MOST_ROUNDS or runs > MOST_RUNS) and (left := adapter.enqueued):
            raise AssertionError(
                f"drain() gave up after {runs:,} runs in {rounds:,} rounds, with "
                f"{left[-1].job_name} still to run. It may enqueue or retry for ever. "
                "Call perform_enqueued() for each round that the test needs."
            )
    return runs


@locale.preserved()
def run_once_each(
    entries: Iterable[Entry], performed: list[ApplicationJob], most_runs: int | None = None
) -> int:
    count = 0
    for entry in sorted(entries, key=_place_in_the_queue):
        # One with no perform is another program's to run.
        if hasattr(entry.job, "perform") and not (entry.has_ended or entry.is_replaced):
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
    performer = InTheTestsTransaction()
    entry.is_running = True
    try:
        performed.append(as_it_was := deserializing.as_delivered(entry.job))
        as_it_was.enqueued_at, as_it_was.executions = (
            entry.job.enqueued_at,
            entry.job.executions + 1,
        )
        outcome = execution.run(deserializing.as_delivered(entry.job), performer)
    finally:
        entry.is_running, entry.has_ended = False, True
    outcome.raise_if_failed()
    performer.require_nothing_undone(entry.job)
    if outcome.state is State.RETRYING:
        entry.job, entry.has_ended = deserializing.as_delivered(outcome.job), False
        entry.job.enqueued_at = clock.now()  # So that ``at`` is the retry's own wait.
    return outcome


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
