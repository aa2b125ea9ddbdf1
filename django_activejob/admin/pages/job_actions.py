"""Retry, discard and cancel, for the pages that have those buttons."""
import re
from contextlib import suppress
from typing import Any, Iterable, NamedTuple

from django.core.exceptions import BadRequest
from django.db.models import QuerySet
from django.http import HttpResponse
from django.template.response import TemplateResponse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext_lazy

from django_activejob import operations
from django_activejob.admin import history
from django_activejob.admin.pages.base import Page
from django_activejob.models import JobRecord
from django_activejob.templatetags.activejob import count, last_part

MOST_SELECTED = 500


class Wording(NamedTuple):
    question: Any
    done: Any
    done_to_one: Any
    rule: Any


_RETRY_RULE = _(
    "Only failed, discarded, retrying and scheduled jobs can be retried, "
    "and not if they have run again since the page was opened."
)
WORDINGS = {
    "retry": Wording(
        ngettext_lazy("Retry %(count)s job now?", "Retry %(count)s jobs now?", "n"),
        ngettext_lazy(
            "%(count)s job was queued for a retry.", "%(count)s jobs were queued for a retry.", "n"
        ),
        _("Retried."),
        _RETRY_RULE,
    ),
    "run": Wording(  # The same, in words that fit a job which is yet to run.
        ngettext_lazy("Run %(count)s job now?", "Run %(count)s jobs now?", "n"),
        ngettext_lazy(
            "%(count)s job was queued to run now.", "%(count)s jobs were queued to run now.", "n"
        ),
        _("Queued to run now."),
        _RETRY_RULE,
    ),
    "discard": Wording(
        ngettext_lazy("Discard %(count)s job?", "Discard %(count)s jobs?", "n"),
        ngettext_lazy("%(count)s job was discarded.", "%(count)s jobs were discarded.", "n"),
        _("Discarded."),
        _("Only waiting and failed jobs can be discarded."),
    ),
    "cancel": Wording(
        ngettext_lazy("Cancel %(count)s running job?", "Cancel %(count)s running jobs?", "n"),
        ngettext_lazy(
            "%(count)s job is being cancelled.", "%(count)s jobs are being cancelled.", "n"
        ),
        _("Cancelled."),
        _("Only running jobs can be cancelled."),
    ),
}


def mark_of_now() -> str:
    """For a form to send back as ``seen``."""
    return "-".join(map(str, operations.Mark.now()))


class JobAction:
    """One POST. It changes nothing until a bulk action is confirmed."""

    def __init__(self, page: Page) -> None:
        self._page, self._request, self._sent = page, page.request, page.request.POST
        self._name, self._by = self._sent.get("action", ""), page.request.user.get_username()
        if self._name not in WORDINGS:
            raise BadRequest("The action must be retry, run, discard or cancel.")
        self._wording = WORDINGS[self._name]

    def on_jobs(self, typed_ids: list[str]) -> HttpResponse:
        if len(typed_ids) > MOST_SELECTED:
            raise BadRequest(f"Select at most {MOST_SELECTED} jobs.")
        job_ids = []
        for text in typed_ids:
            with suppress(operations.NotFound):
                job_ids.append(operations.job_id_in(text))
        if not job_ids:
            self._page.say(gettext("No job was selected, so nothing was changed."), False)
            return self._page.go_back()
        eligible = self._eligible(job_ids)
        names = {job_id: f"{last_part(name)} {job_id[:8]}" for job_id, name in eligible.items()}
        if len(job_ids) > 1 and eligible and "confirmed" not in self._sent:
            fields = [("seen", self._sent.get("seen", "")), *(("job", each) for each in eligible)]
            return self._ask(len(eligible), fields, names=names.values())
        changed = [job_id for job_id in eligible if self._change_one(job_id)]
        subjects = [(job_id, names[job_id]) for job_id in changed]
        history.note_each(self._request, JobRecord, subjects, str(self._wording.done_to_one))
        return self._report(len(changed))

    def on_all(
        self, selection: operations.Selection, filters: list[tuple[str, str]]
    ) -> HttpResponse:
        if self._name == "cancel" or selection.state is None:
            raise BadRequest("Only the jobs of one state can all be retried or discarded.")
        if "confirmed" not in self._sent:
            fields, found = [("all", "yes"), ("seen", mark_of_now())], selection.find()
            if found.total or found.rows_read is not None:
                return self._ask(found.total, fields, filters=filters)
            return self._report(0)
        return self._change_all(selection.all_rows(), filters)

    def on_rows(self, records: QuerySet, filters: list[tuple[str, str]]) -> HttpResponse:
        if self._name != "retry":
            raise BadRequest("These jobs can only be retried together.")
        if "confirmed" not in self._sent and (total := records.count()) > 1:
            return self._ask(total, [("seen", self._sent.get("seen", ""))], filters=filters)
        return self._change_all(records, filters)

    def _change_all(self, records: QuerySet, filters: list[tuple[str, str]]) -> HttpResponse:
        if changed := self._change(records):
            scope = ", ".join(f"{label}: {value}" for label, value in filters)
            history.note(self._request, f"{_about(self._wording.done, changed)} ({scope})")
        return self._report(changed)

    def _eligible(self, job_ids: list[str]) -> dict[str, str]:
        """Each with its class."""
        if self._name == "cancel":
            return operations.cancellable(job_ids)
        may = operations.can_discard if self._name == "discard" else operations.can_retry
        records = JobRecord.objects.filter(job_id__in=job_ids).defer("payload", "encoded_result")
        return {str(record.job_id): record.job_class for record in records if may(record)}

    def _change_one(self, job_id: str) -> bool:
        if self._name == "cancel":
            return operations.cancel(job_id, self._by)
        return bool(self._change(JobRecord.objects.filter(job_id=job_id)))

    def _change(self, records: QuerySet) -> int:
        keys = re.fullmatch("([0-9]{1,18})-([0-9]{1,18})-([0-9]{1,16})", self._sent.get("seen", ""))
        seen = operations.Mark(*map(int, keys.groups())) if keys else None
        change = operations.discard if self._name == "discard" else operations.retry
        return change(records, self._by, seen)

    def _ask(self, jobs: int, fields: Iterable[tuple[str, str]], **shown: Any) -> HttpResponse:
        back_url = self._page.back_url()
        context = self._page.get_context_data(
            title=_about(self._wording.question, jobs),
            fields=[("action", self._name), ("next", back_url), *fields],
            back_url=back_url,
            is_at_least=operations.any_is_cut(jobs),
            action=self._name,
            **shown,
        )
        return TemplateResponse(self._request, "admin/activejob/confirm.html", context)

    def _report(self, changed: int) -> HttpResponse:
        nothing = gettext("Nothing was changed. %s") % self._wording.rule
        self._page.say(_about(self._wording.done, changed) if changed else nothing, bool(changed))
        return self._page.go_back()


def _about(text: Any, jobs: int) -> str:
    return text % {"n": int(jobs), "count": count(jobs)}
