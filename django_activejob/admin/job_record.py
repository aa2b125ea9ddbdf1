"""The list of jobs, a job's page, and the two things that can be done from them."""
import re
from contextlib import suppress
from typing import Any, Sequence

from django.contrib import admin, messages
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.utils.html import format_html
from django.utils.translation import gettext, gettext_lazy as _, ngettext

from django_activejob import operations
from django_activejob.admin import filters, rendering
from django_activejob.models import JobRecord, State
from django_activejob.text import one_line, shorten


class JobList(ChangeList):
    def get_queryset(self, request: HttpRequest) -> QuerySet:
        return super().get_queryset(request).defer("payload", "encoded_result")


class JobRecordAdmin(admin.ModelAdmin):
    """Viewing needs the view permission. Retrying and discarding need the change permission."""

    list_display = ("job", "status", "queue_name", "executions", "when", "error")
    list_filter = (
        filters.StateFilter,
        filters.QueueFilter,
        filters.JobClassFilter,
        filters.ErrorFilter,
    )
    list_per_page = 50
    search_fields = ("job_class",)  # Shows the box. get_search_results does the work.
    search_help_text = _("Search by job id, job class or error.")
    show_full_result_count = False
    actions = ("retry", "discard")

    class Media:
        css = {"all": ["activejob/admin.css"]}

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    # The list.

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return JobList

    def get_ordering(self, request: HttpRequest) -> Sequence[str]:
        return operations.in_useful_order(filters.chosen_state(request))

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet, search_term: str
    ) -> tuple[QuerySet, bool]:
        return operations.search(queryset, search_term), False

    def lookup_allowed(self, lookup: str, value: str) -> bool:
        """The admin allows any local field, and ``?payload__contains=`` would reveal secrets."""
        private = ("payload", "encoded_result", "counters")
        return lookup.partition("__")[0] not in private and super().lookup_allowed(lookup, value)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        response = super().changelist_view(request, {"title": _("Jobs"), **(extra_context or {})})
        context = getattr(response, "context_data", None) or {}
        if "cl" in context:
            context["seen_up_to"] = operations.latest_failure()
            context["tabs"] = list(filters.tabs(request, context["cl"]))
        return response

    @admin.display(description=_("job"), ordering="job_class")
    def job(self, record: JobRecord) -> str:
        return format_html(
            '<span title="{}">{}</span> <span class="activejob-id">{}</span>',
            record.job_class,
            record.job_class.rpartition(".")[2],
            str(record.job_id)[:8],
        )

    @admin.display(description=_("state"), ordering="state")
    def status(self, record: JobRecord) -> str:
        return rendering.state_badge(record)

    @admin.display(description=_("due or ended"))
    def when(self, record: JobRecord) -> str:
        return rendering.moment(record.finished_at or record.scheduled_at)

    @admin.display(description=_("error"), ordering="error_class")
    def error(self, record: JobRecord) -> str:
        name, message = record.error_class.rpartition(".")[2], record.error_message
        return format_html("<b>{}</b> {}", name, shorten(one_line(message[:200]), 120))

    # Retrying and discarding.

    @admin.action(description=_("Retry selected jobs now"), permissions=["change"])
    def retry(self, request: HttpRequest, queryset: QuerySet) -> None:
        seen = request.POST.get("seen_up_to", "")
        seen_up_to = int(seen) if re.fullmatch("[0-9]{1,18}", seen) else None
        count = operations.retry(queryset, request.user.get_username(), seen_up_to)
        done = ngettext("%d job was queued to run now.", "%d jobs were queued to run now.", count)
        rule = gettext(
            "Only failed, discarded, retrying and scheduled jobs can be retried, "
            "and not if they have run again since the page was opened."
        )
        self._report(request, count, done, rule)

    @admin.action(description=_("Discard selected jobs"), permissions=["change"])
    def discard(self, request: HttpRequest, queryset: QuerySet) -> None:
        count = operations.discard(queryset, by=request.user.get_username())
        done = ngettext("%d job was discarded.", "%d jobs were discarded.", count)
        self._report(
            request, count, done, gettext("Only waiting and failed jobs can be discarded.")
        )

    def _report(self, request: HttpRequest, count: int, done: str, rule: str) -> None:
        if count:
            self.message_user(request, done % count, messages.SUCCESS)
        else:
            self.message_user(
                request, f"{gettext('Nothing was changed.')} {rule}", messages.WARNING
            )

    # A job's page.

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        """Takes the job id that the logs show, too."""
        with suppress(operations.NotFound):
            object_id = str(operations.find(object_id).pk)
        return super().get_object(request, object_id) if len(object_id) < 19 else None

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        record = self.get_object(request, object_id)
        if not self.has_view_or_change_permission(request, record):
            raise PermissionDenied
        if record is None:
            return super().change_view(request, object_id)  # It says that there is no such job.
        if request.method == "POST":
            return self._act_on(request, record)
        request.current_app = self.admin_site.name  # type: ignore[attr-defined]
        context = {**self._page_context(request, record), **(extra_context or {})}
        return TemplateResponse(request, "admin/activejob/jobrecord/job.html", context)

    def _act_on(self, request: HttpRequest, record: JobRecord) -> HttpResponse:
        if not self.has_change_permission(request, record):
            raise PermissionDenied
        action = request.POST.get("action")
        if action not in ("retry", "discard"):
            return HttpResponseBadRequest("The action must be retry or discard.")
        getattr(self, action)(request, JobRecord.objects.filter(pk=record.pk))
        return HttpResponseRedirect(request.get_full_path())

    def _page_context(self, request: HttpRequest, record: JobRecord) -> dict[str, Any]:
        details = operations.details_of(record)
        may_change = self.has_change_permission(request, record)

        def linked(preview: Any) -> str:
            return rendering.linked(preview, self.admin_site, request)

        is_retrying = record.state == State.RETRYING
        times = [
            (_("Enqueued"), record.enqueued_at),
            (_("Next retry") if is_retrying else _("Due"), record.scheduled_at),
            (_("Started"), record.started_at if record.state == State.RUNNING else None),
            (_("Ended"), None if is_retrying else record.finished_at),
        ]
        return {
            **self.admin_site.each_context(request),
            "title": record.job_class,
            "subtitle": None,
            "opts": self.opts,
            "media": self.media,
            "preserved_filters": self.get_preserved_filters(request),
            "seen_up_to": operations.latest_failure(),
            "record": record,
            "details": details,
            "badge": rendering.state_badge(record),
            "times": [(name, rendering.moment(at, exact=True)) for name, at in times if at],
            "arguments": [(each.name, linked(each.value)) for each in details.arguments],
            "metadata": None if details.metadata is None else linked(details.metadata),
            "result": None if details.result is None else linked(details.result),
            "attempts": [(each, rendering.moment(each.failed_at)) for each in details.attempts],
            "raw_text": details.raw_text if may_change else None,
            "may_retry": may_change and operations.can_retry(record),
            "may_discard": may_change and operations.can_discard(record),
        }
