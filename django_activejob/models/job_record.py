"""One row for each job that waits, runs on the database queue, or has ended lately."""
import json
from typing import Any

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from django_activejob.arguments.decoding import decode
from django_activejob.core import clock
from django_activejob.core.outcome import State
from django_activejob.models.base import JobTableManager
from django_activejob.models.fields import (
    AnyTextField,
    ExactNameField,
    JobIdField,
    NameField,
    UTCDateTimeField,
)
from django_activejob.models.indexes import PartialOnPostgreSQL

READY_INDEX = "activejob_job_ready"
READY_ORDER = ("worker", "queue_name", "priority", "scheduled_at", "id")


class JobRecord(models.Model):
    """Read it freely. Change it through the admin or ``manage.py jobs``::

    JobRecord.objects.filter(state="failed", job_class=SendReceipt.job_name)
    """

    # The ``worker`` of a job that a broker has, that is yet to be sent, or that was refused.
    ELSEWHERE, UNSENT, REFUSED = 0, -1, -2
    # The ``delivery`` of a job that came with no row, and was given one while it ran.
    ADOPTED = 0

    id = models.BigAutoField(primary_key=True)
    job_id = JobIdField(_("job id"))
    job_class = NameField(_("job class"), max_length=190)
    queue_name = ExactNameField(_("queue"), max_length=150)
    priority = models.IntegerField(_("priority"), default=0)
    state = ExactNameField(_("state"), max_length=10, choices=State.choices)
    executions = models.IntegerField(_("runs"), default=0)
    enqueued_at = UTCDateTimeField(_("enqueued"))
    scheduled_at = UTCDateTimeField(_("due"))
    started_at = UTCDateTimeField(_("started"), null=True)
    finished_at = UTCDateTimeField(_("ended"), null=True)
    error_class = NameField(_("error"), max_length=190, default="")
    progress = models.JSONField(_("progress"), null=True)

    # What the rules have counted. It is apart from the payload so that a retry can just clear it.
    counters = AnyTextField(default="")
    # Who holds the job. Every write that ends a run compares this first.
    worker = models.BigIntegerField(null=True)
    # Until then, an unsent job is its sender's alone, and a refused one rests.
    leased_until = UTCDateTimeField(null=True)
    # While it runs elsewhere: which of the messages that were sent for it has started it.
    delivery = models.IntegerField(null=True)
    # Set once a process has died holding the job: how often one has while it ran alone.
    deaths = models.SmallIntegerField(null=True)
    # While it awaits a retry: the attempts that its rule has counted, and allows.
    attempts_used = models.IntegerField(null=True)
    attempts_allowed = models.IntegerField(null=True)
    # The host and id of the one in which it finished.
    process = NameField(max_length=190, null=True)

    # The long texts come last, since SQLite reads through all that lies before a column.
    error_message = AnyTextField(_("error message"), default="")
    # JSON as text: PostgreSQL's jsonb reorders keys, changes numbers and refuses NUL.
    payload = AnyTextField()
    encoded_result = AnyTextField(default="")
    checkpoint = AnyTextField(null=True)  # How far its steps have got.

    objects = JobTableManager()

    class Meta:
        verbose_name = _("job")
        verbose_name_plural = _("jobs")
        base_manager_name = "objects"
        default_permissions = ("view", "change")
        constraints = [models.UniqueConstraint(fields=["job_id"], name="activejob_job_unique_id")]
        indexes = [
            PartialOnPostgreSQL(
                fields=["state", *READY_ORDER],
                name=READY_INDEX,
                only=Q(state="queued"),
            ),
            # A waiting job has no finished_at, so this orders each state by the time that matters.
            PartialOnPostgreSQL(
                fields=["state", "finished_at", "scheduled_at"],
                name="activejob_job_timeline",
                only=~Q(state="queued"),
            ),
        ]

    def __str__(self) -> str:
        return f"{self.job_class} {self.job_id}"

    @classmethod
    def is_being_sent(cls) -> Q:
        """The message that is on its way may not look at the row."""
        return Q(worker=cls.UNSENT, leased_until__gt=clock.now())

    @property
    def result(self) -> Any:
        """What ``perform`` returned, for a class with ``track_status = True``."""
        return decode(json.loads(self.encoded_result)) if self.encoded_result else None
