"""An admin action that enqueues a job for each selected record."""
import re
from typing import Any, Callable

from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.models import LogEntry
from django.contrib.auth import get_user_model
from django.contrib.humanize.templatetags.humanize import intcomma
from django.db import router, transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import translation
from django.utils.text import camel_case_to_spaces, format_lazy, slugify
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from django_activejob.admin import history
from django_activejob.batching import chunks
from django_activejob.core.configured import ConfiguredJob
from django_activejob.core.enqueuing import JOBS_PER_BATCH, perform_all_later
from django_activejob.core.job import ApplicationJob
from django_activejob.errors import ActiveJobError, EnqueueError, InvalidOption
from django_activejob.text import quoted

RECORDS_NAMED = 10


def enqueue_action(job: Any, description: Any = None) -> Callable[..., Any]:
    """Takes a job class whose ``perform`` takes the record, or what its ``set()`` returns::

    class OrderAdmin(admin.ModelAdmin):
        actions = [enqueue_action(SendReceipt), enqueue_action(Refund.set(wait=60), "Refund")]
    """
    if isinstance(job, type) and issubclass(job, ApplicationJob):
        job = job.set()
    if not isinstance(job, ConfiguredJob):
        raise InvalidOption(f"enqueue_action() takes a job class, not {quoted(job)}.")
    name = job.job_class.__name__

    def action(model_admin: Any, request: HttpRequest, records: QuerySet) -> HttpResponse | None:
        if "confirmed" not in request.POST and (total := records.count()) > 1:
            return _ask(model_admin, request, records, total, name)
        try:
            done = _enqueue(job, request, records)
        except ActiveJobError as error:
            text, level = gettext("Nothing was enqueued. %s") % error, messages.ERROR
        else:
            text = ngettext(
                "Enqueued %(count)s %(job)s job.", "Enqueued %(count)s %(job)s jobs.", done
            )
            text %= {"count": intcomma(done), "job": name}
            level = messages.SUCCESS if done else messages.WARNING
        model_admin.message_user(request, text, level)
        return None

    # Two actions for one class need two names, which must be the same in every process.
    with translation.override(None):
        words = f"enqueue {camel_case_to_spaces(name)} {description or ''}"
    action.__name__ = slugify(words, allow_unicode=True).replace("-", "_")
    usual = format_lazy(_("Enqueue {job} for selected %(verbose_name_plural)s"), job=name)
    return admin.action(description=description or usual, permissions=["change"])(action)


def _enqueue(job: ConfiguredJob, request: HttpRequest, records: QuerySet) -> int:
    """For all of the records or none."""
    done = 0
    message = gettext("Enqueued %s.") % job.job_class.job_name
    with transaction.atomic(using=router.db_for_write(LogEntry)):
        _refuse_a_second_click(request, message)
        for batch in chunks(records.iterator(), JOBS_PER_BATCH):
            jobs = [job._build((record,), {}) for record in batch]
            done += perform_all_later(jobs)
            sent = [(each.pk, str(each)) for each, its in zip(batch, jobs) if its.enqueued_at]
            history.note_each(request, records.model, sent, message)
    return done


def _refuse_a_second_click(request: HttpRequest, message: str) -> None:
    if re.fullmatch("[0-9]{1,18}", seen := request.POST.get("seen", "")):
        # Waits for the first, if that is still at work.
        list(get_user_model()._base_manager.select_for_update().filter(pk=request.user.pk))
        since = LogEntry.objects.filter(pk__gt=seen, user=request.user)
        if since.filter(change_message=message).exists():
            raise EnqueueError(
                gettext("You have done that already, since this question was asked.")
            )


def _ask(
    model_admin: Any, request: HttpRequest, records: QuerySet, total: int, name: str
) -> HttpResponse:
    question = ngettext("Enqueue %(count)s %(job)s job?", "Enqueue %(count)s %(job)s jobs?", total)
    sent = request.POST
    # There may be a bar of actions above the list and another below it.
    action = {str(n): each for n, each in enumerate(sent.getlist("action"))}.get(
        sent.get("index", "0"), ""
    )
    fields = [
        ("action", action),
        ("seen", str(LogEntry.objects.order_by("-pk").values_list("pk", flat=True).first() or 0)),
        *(
            (key, value)
            for key in ("select_across", ACTION_CHECKBOX_NAME)
            for value in sent.getlist(key)
        ),
    ]
    context = {
        **model_admin.admin_site.each_context(request),
        "title": question % {"count": intcomma(total), "job": name},
        "subtitle": None,
        "opts": model_admin.opts,
        "names": [*map(str, records[:RECORDS_NAMED]), *["…"] * (total > RECORDS_NAMED)],
        "fields": fields,
        "back_url": request.get_full_path(),
    }
    request.current_app = model_admin.admin_site.name  # type: ignore[attr-defined]
    return TemplateResponse(request, "admin/activejob/confirm.html", context)
