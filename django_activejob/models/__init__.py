"""The tables. ``JobRecord`` and its ``attempts`` are public for reading."""
from django_activejob.core.outcome import State
from django_activejob.models.attempt import Attempt
from django_activejob.models.instruction import Instruction
from django_activejob.models.job_record import JobRecord
from django_activejob.models.queue_record import QueueRecord
from django_activejob.models.run_count import RunCount
from django_activejob.models.run_report import RunReport
from django_activejob.models.worker_record import WorkerRecord

__all__ = [
    "Attempt",
    "Instruction",
    "JobRecord",
    "QueueRecord",
    "RunCount",
    "RunReport",
    "State",
    "WorkerRecord",
]
