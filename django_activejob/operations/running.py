"""The workers, what they are running, and stopping that."""
from typing import Any, Collection, NamedTuple

from django.db.models import F

from django_activejob.adapters.monitoring import instructions
from django_activejob.adapters.monitoring.running_jobs import Run, reported_runs
from django_activejob.batching import MOST_PARAMETERS, chunks
from django_activejob.core import clock
from django_activejob.core.events import logger
from django_activejob.models import Instruction, JobRecord, State, WorkerRecord
from django_activejob.models.worker_record import DatabaseClock
from django_activejob.text import one_line


class Running(NamedTuple):
    run: Run
    has_row: bool
    is_cancelling: bool

    @property
    def seconds(self) -> float:
        return max(clock.now().timestamp() - self.run.began, 0)


def live_workers() -> list[WorkerRecord]:
    """Each has ``silent_for``, the seconds since its last heartbeat."""
    alive = WorkerRecord.objects.filter(WorkerRecord.is_alive()).order_by("hostname", "pid")
    return list(alive.annotate(silent_for=DatabaseClock() - F("heartbeat")))


def running_jobs() -> list[Running]:
    """As last reported, less those whose rows say that they have stopped since."""
    runs, cancelled = reported_runs(), cancelled_jobs()
    states = _states_of([run.job.job_id for run in runs if run.job.is_ours])
    return [
        Running(run, run.job.job_id in states, run.job.job_id in cancelled)
        for run in runs
        if states.get(run.job.job_id, State.RUNNING) == State.RUNNING
    ]


def cancelled_jobs() -> frozenset[str]:
    """Those of them that are still running are cancelling."""
    return instructions.read().cancelled


def cancellable(job_ids: Collection[str]) -> dict[str, str]:
    """Those that are running, each with its class."""
    rows = JobRecord.objects.filter(job_id__in=job_ids).values_list("job_id", "job_class", "state")
    labels = (each.run.job for each in running_jobs() if each.run.job.is_ours)
    found = {job.job_id: job.job_class for job in labels if job.job_id in job_ids}
    return found | {str(job_id): name for job_id, name, state in rows if state == State.RUNNING}


def cancel(job_id: str, by: str) -> bool:
    """For a job that was running. False if it has finished meanwhile."""
    if Instruction.give(Instruction.CANCEL, job_id, by):
        logger.info("%s cancelled the job %s.", one_line(by), job_id)
    instructions.settle_cancellations()
    return _states_of([job_id]).get(job_id) != State.FINISHED


def _states_of(job_ids: list[str]) -> dict[str, str]:
    states: dict[Any, str] = {}
    for batch in chunks(job_ids, MOST_PARAMETERS):
        states.update(JobRecord.objects.filter(job_id__in=batch).values_list("job_id", "state"))
    return states
