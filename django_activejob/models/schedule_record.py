"""One row for each schedule that a worker has seen. Only the code says which there are."""
from django.db import models

from django_activejob.models.base import JobTableManager
from django_activejob.models.fields import (
    AnyTextField,
    ExactNameField,
    JobIdField,
    UTCDateTimeField,
)


class ScheduleRecord(models.Model):
    id = ExactNameField(max_length=32, primary_key=True)
    next_at = UTCDateTimeField(null=True)
    runs_by_hand = models.IntegerField(default=0)  # So that a second click can be told.
    # The last of its jobs to end, which is kept for longer than that job's row.
    ended_job_id = JobIdField(null=True)
    ended_at = UTCDateTimeField(null=True)
    outcome = ExactNameField(max_length=10, default="")
    # Why the one that is due could not be enqueued.
    error = AnyTextField(default="")

    objects = JobTableManager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()
