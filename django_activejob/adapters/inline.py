"""Run each job in the caller, at the call."""
from datetime import datetime
from typing import NoReturn, Sequence

from django_activejob.core import deserializing, execution, locale
from django_activejob.core.calling import require_no_event_loop
from django_activejob.core.job import ApplicationJob
from django_activejob.core.outcome import State
from django_activejob.errors import EnqueueError

MOST_RUNS = 100


class InlineAdapter:
    """For scripts. Arguments make the round trip, and retries run at once."""

    follows_transactions = True
    runs_in_caller = True

    @locale.preserved()
    def enqueue(self, job: ApplicationJob) -> None:
        if not hasattr(job, "perform"):
            raise EnqueueError(f"{job.job_name} has no perform method, so it cannot run inline.")
        require_no_event_loop(job.perform, "await Job.aperform_later(...)")
        sent = job
        for run in range(1, MOST_RUNS + 1):
            sent = deserializing.as_delivered(sent)
            outcome = execution.run(sent, may_retry=run < MOST_RUNS)
            job.executions = sent.executions
            outcome.raise_if_failed()
            if outcome.state is not State.RETRYING:
                return

    def enqueue_at(self, job: ApplicationJob, when: datetime) -> NoReturn:
        raise EnqueueError(
            f"{job.job_name} cannot wait, because the inline adapter runs jobs at once. "
            "Drop wait and wait_until, or choose another QUEUE_ADAPTER."
        )

    def enqueue_all(self, jobs: Sequence[ApplicationJob]) -> None:
        for job in jobs:
            if job.scheduled_at is not None:
                self.enqueue_at(job, job.scheduled_at)
        for job in jobs:
            self.enqueue(job)
