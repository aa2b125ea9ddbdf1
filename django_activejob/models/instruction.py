"""One row for each thing that a person has told the workers, for as long as it stands."""
from django.db import models

from django_activejob.core import clock
from django_activejob.models.base import JobTableManager
from django_activejob.models.fields import ExactNameField, NameField, UTCDateTimeField


class Instruction(models.Model):
    # The kinds, whose subjects are a queue's name, a job's id and a schedule's id or family.
    PAUSE, CANCEL, PAUSE_SCHEDULE = "pause", "cancel", "pause schedule"

    id = models.BigAutoField(primary_key=True)
    kind = ExactNameField(max_length=20)
    subject = ExactNameField(max_length=190)
    given_by = NameField(max_length=190)
    given_at = UTCDateTimeField()

    objects = JobTableManager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["kind", "subject"], name="activejob_instruction_once")
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.subject}"

    @classmethod
    def give(cls, kind: str, subject: str, by: str) -> bool:
        """False if it stands already."""
        origin = {"given_by": by, "given_at": clock.now()}
        return cls.objects.get_or_create(kind=kind, subject=subject, defaults=origin)[1]
