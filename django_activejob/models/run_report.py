"""One row for each supervisor, or process of another consumer, that has jobs running."""
from django.db import models

from django_activejob.models.base import JobTableManager
from django_activejob.models.fields import AnyTextField


class RunReport(models.Model):
    id = models.BigIntegerField(primary_key=True)
    expires = models.FloatField()  # On the database's clock.
    runs = AnyTextField()  # As JSON.

    objects = JobTableManager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()
