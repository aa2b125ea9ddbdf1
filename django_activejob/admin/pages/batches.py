"""The batches, and each one's own page."""
import re
import uuid
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from django_activejob import operations
from django_activejob.admin.pages.base import Page
from django_activejob.admin.pages.job_actions import JobAction, mark_of_now
from django_activejob.models import BatchRecord

_TABS: dict[str, tuple[Any, list[str]]] = {
    "": (_("All"), []),
    "running": (_("Running"), [BatchRecord.State.RUNNING, BatchRecord.State.FAILING]),
    "failed": (_("With failures"), [BatchRecord.State.FAILED, BatchRecord.State.FAILING]),
}


class Batches(Page):
    name, title = "batches", _("Batches")

    def contents(self) -> dict[str, Any]:
        typed = self.request.GET.get("show", "").strip().lower()
        tab = typed if typed in _TABS else ""
        before = re.fullmatch("[0-9]{1,18}", self.request.GET.get("before", ""))
        found = operations.batches(_TABS[tab][1], int(before[0]) if before else None)
        shown = found[: operations.BATCHES_PER_PAGE]
        return {
            "tab": tab,
            "tabs": [(name, label) for name, (label, states) in _TABS.items()],
            "batches": shown,
            "older_than": shown[-1].record.pk if len(found) > len(shown) else None,
            "is_live": any(each.counts.pending for each in shown),
        }


class BatchPage(Page):
    name, template_name = Batches.name, "admin/activejob/batch.html"
    batch: operations.BatchStatus

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        self.seen = mark_of_now()
        return super().get(request) if self._find(**kwargs) else self._say_that_there_is_none()

    def post(self, request: HttpRequest, batch_id: uuid.UUID) -> HttpResponse:
        if not self._find(batch_id):
            return self._say_that_there_is_none()
        scope = [(gettext("Batch"), str(self.batch.record))]
        return JobAction(self).on_rows(self.batch.failed_members(), scope)

    def contents(self) -> dict[str, Any]:
        return {
            "title": str(self.batch.record),
            "batch": self.batch,
            "seen": self.seen,
            "failed": self.batch.first_failed(),
            "pending": self.batch.first_pending(),
            "cancelled": operations.cancelled_jobs(),
        }

    def _find(self, batch_id: uuid.UUID) -> bool:
        if found := operations.batch_status(str(batch_id)):
            self.batch = found
        return found is not None

    def _say_that_there_is_none(self) -> HttpResponse:
        self.say(gettext("That batch does not exist. It may have ended long ago."), False)
        return HttpResponseRedirect(self.url(Batches.name))
