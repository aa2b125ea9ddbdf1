"""One row for each batch. Its members are ties, so that no job has to write here."""
from django.db import models
from django.utils.translation import gettext_lazy as _

from django_activejob.models.base import JobTableManager
from django_activejob.models.fields import (
    AnyTextField,
    ExactNameField,
    JobIdField,
    NameField,
    UTCDateTimeField,
)


class BatchRecord(models.Model):
    class State(models.TextChoices):
        RUNNING = "running", _("Running")
        FAILING = "failing", _("Running, with failures")
        SUCCEEDED = "succeeded", _("Succeeded")
        FAILED = "failed", _("Failed")

    id = models.BigAutoField(primary_key=True)
    batch_id = JobIdField()
    description = NameField(max_length=200)
    state = ExactNameField(max_length=10, choices=State.choices)
    created_at = UTCDateTimeField()
    finished_at = UTCDateTimeField(null=True)
    # Counted as it finishes.
    succeeded = models.IntegerField(default=0)
    failed = models.IntegerField(default=0)
    # As JSON, by event: the job's class and id, and whether it has been enqueued.
    callbacks = AnyTextField()
    # As JSON, by event: what it takes to enqueue each that has not been.
    unfired = AnyTextField()

    objects = JobTableManager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["batch_id"], name="activejob_batch_id")]
        indexes = [models.Index(fields=["state", "id"], name="activejob_batch_state")]

    def __str__(self) -> str:
        return self.description or str(self.batch_id)
