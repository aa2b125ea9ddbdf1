"""Failed and retrying jobs, grouped by their cause."""
from typing import Any

from django.utils.translation import gettext_lazy as _

from django_activejob import operations
from django_activejob.admin.pages.base import Page
from django_activejob.models import State

TROUBLES = {
    State.FAILED: _("Failed, and waiting for a person"),
    State.RETRYING: _("Waiting for a retry"),
}


class Failures(Page):
    name, title = "failures", _("Failures")

    def contents(self) -> dict[str, Any]:
        failed = operations.causes_of(State.FAILED, operations.FAR)
        retrying = operations.causes_of(State.RETRYING, operations.FAR[1:])  # They share a second.
        return {"troubles": zip(TROUBLES.values(), [failed, retrying])}
