"""One row for each Celery queue that jobs were sent to, and that no job class names."""
from django.db import models

from django_activejob.models.base import JobTableManager
from django_activejob.models.fields import ExactNameField


class QueueRecord(models.Model):
    name = ExactNameField(max_length=150, primary_key=True)

    objects = JobTableManager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()

    def __str__(self) -> str:
        return self.name
