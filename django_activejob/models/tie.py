"""One row for each key that a job has under flow control. Plain jobs never touch this table."""
from django.db import models

from django_activejob.models.base import JobTableManager
from django_activejob.models.fields import ExactNameField, JobIdField

LONGEST_KEY = 48


class Tie(models.Model):
    """Only whoever has the job's row, by a lock or by running it, changes its ties."""

    # The last two are for a batch's members, and outlast their jobs.
    IDLE, WAITING, HOLDING, SUCCEEDED, FAILED = range(5)

    id = models.BigAutoField(primary_key=True)
    job_id = JobIdField()
    flow_key = ExactNameField(max_length=LONGEST_KEY)
    status = models.SmallIntegerField()
    priority = models.IntegerField()
    # For a limit, how many may hold the key. For a debounce, the last moment, in seconds.
    bound = models.FloatField()

    objects = JobTableManager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()
        indexes = [
            models.Index(
                fields=["flow_key", "status", "priority", "id"], name="activejob_tie_line"
            ),
            models.Index(fields=["job_id"], name="activejob_tie_job"),
        ]
