"""One row for each time at which a key has to be looked at."""
from django.db import models

from django_activejob.models.base import JobTableManager
from django_activejob.models.fields import ExactNameField
from django_activejob.models.tie import LONGEST_KEY


class Reminder(models.Model):
    """Writing one takes no lock that others need, so any transaction can.

    One that lies ahead stands for a throttled start, and takes up a slot until then.
    """

    AT_ONCE = 0

    id = models.BigAutoField(primary_key=True)
    flow_key = ExactNameField(max_length=LONGEST_KEY)
    due = models.FloatField()  # On the database's clock.
    bound = models.FloatField()  # As in a tie.

    objects = JobTableManager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()
        indexes = [
            models.Index(fields=["flow_key", "due"], name="activejob_reminder_key"),
            models.Index(fields=["due"], name="activejob_reminder_due"),
        ]
