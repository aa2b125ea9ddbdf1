"""The tables. ``JobRecord`` and its ``attempts`` are public for reading."""
from django_activejob.core.outcome import State
from django_activejob.models.attempt import Attempt
from django_activejob.models.batch_record import BatchRecord
from django_activejob.models.instruction import Instruction
from django_activejob.models.job_record import JobRecord
from django_activejob.models.latch import Latch
from django_activejob.models.queue_record import QueueRecord
from django_activejob.models.reminder import Reminder
from django_activejob.models.run_count import RunCount
from django_activejob.models.run_report import RunReport
from django_activejob.models.schedule_record import ScheduleRecord
from django_activejob.models.tie import Tie
from django_activejob.models.worker_record import WorkerRecord

__all__ = [
    "Attempt",
    "BatchRecord",
    "Instruction",
    "JobRecord",
    "Latch",
    "QueueRecord",
    "Reminder",
    "RunCount",
    "RunReport",
    "ScheduleRecord",
    "State",
    "Tie",
    "WorkerRecord",
]
