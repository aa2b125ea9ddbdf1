"""One row for each run that ended in an error."""
from django.db import models

from django_activejob.models.base import JobTableManager
from django_activejob.models.fields import AnyTextField, NameField, UTCDateTimeField
from django_activejob.models.job_record import JobRecord


class Attempt(models.Model):
    id = models.BigAutoField(primary_key=True)
    record = models.ForeignKey(JobRecord, on_delete=models.CASCADE, related_name="attempts")
    number = models.IntegerField()
    error_class = NameField(max_length=190)
    error_message = AnyTextField()
    traceback = AnyTextField()
    failed_at = UTCDateTimeField()
    duration = models.FloatField()  # In seconds.
    process = NameField(max_length=190)  # Its host and id.

    objects = JobTableManager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Attempt {self.number}: {self.error_class}"
