"""One job."""
import re
from datetime import datetime
from typing import Any, Iterator, NamedTuple

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext

from django_activejob import operations
from django_activejob.admin import history
from django_activejob.admin.pages import tracebacks
from django_activejob.admin.pages.base import Page
from django_activejob.admin.pages.job_actions import JobAction, mark_of_now
from django_activejob.admin.pages.job_list import JobList
from django_activejob.admin.pages.links import linked
from django_activejob.core import clock
from django_activejob.models import JobRecord, State
from django_activejob.text import one_line, shorten


class Event(NamedTuple):
    at: datetime
    kind: str
    subject: Any = None
    traceback: str = ""


class JobPage(Page):
    name, template_name = JobList.name, "admin/activejob/job.html"

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if kwargs["object_id"] == history.PAGE:
            return HttpResponseRedirect(self.url(history.PAGE))
        self.seen = mark_of_now()
        try:
            self.record = self._find()
        except operations.HasNoRow:
            return HttpResponseRedirect(self.url("workers"))
        except operations.NotFound:
            return self._say_that_there_is_none()
        return super().get(request)

    def post(self, request: HttpRequest, object_id: str) -> HttpResponse:
        try:
            return JobAction(self).on_jobs([str(self._find().job_id)])
        except operations.NotFound:
            return self._say_that_there_is_none()

    def contents(self) -> dict[str, Any]:
        record, details = self.record, operations.details_of(self.record)
        is_running = record.state == State.RUNNING
        runs = (each.run for each in self.status.running) if is_running else ()
        cancelled = operations.cancelled_jobs()

        def with_links(preview: Any) -> str:
            return linked(preview, self.model_admin.admin_site, self.request)

        return {
            "title": one_line(record.job_class),
            "record": record,
            "details": details,
            "seen": self.seen,
            "cancelled": cancelled,
            "run": next((run for run in runs if run.job.job_id == record.job_id), None),
            "seconds": _seconds_taken(record),
            "arguments": [(each.name, with_links(each.value)) for each in details.arguments],
            "metadata": details.metadata is not None and with_links(details.metadata),
            "result": details.result is not None and with_links(details.result),
            "events": sorted(self._events(details), key=lambda event: event.at, reverse=True),
            "is_live": record.state in (State.RUNNING, State.QUEUED, State.BLOCKED),
            "raw_text": details.raw_text if self.may_change else None,
            "may_retry": self.may_change and operations.can_retry(record),
            "may_discard": self.may_change and operations.can_discard(record),
            "may_cancel": self.may_change and is_running and record.job_id not in cancelled,
        }

    def _events(self, details: operations.Details) -> Iterator[Event]:
        for attempt in details.attempts:
            marked = tracebacks.marked_up(attempt.traceback, self.record.job_class)
            yield Event(clock.from_column(attempt.failed_at), "attempt", attempt, marked)
        for entry in history.latest(object_id=str(self.record.job_id)):
            yield Event(clock.from_column(entry.action_time), "action", entry)

    def _find(self) -> JobRecord:
        """By its key, or by the job id that the logs show."""
        text = self.kwargs["object_id"]
        is_a_key = re.fullmatch("[0-9]{1,18}", text)
        return is_a_key and JobRecord.objects.filter(pk=text).first() or operations.find(text)

    def _say_that_there_is_none(self) -> HttpResponse:
        text = gettext("The job %s does not exist. It may be in a broker, or have ended long ago.")
        self.say(text % shorten(one_line(self.kwargs["object_id"]), 50), has_worked=False)
        return HttpResponseRedirect(self.url(JobList.name))


def _seconds_taken(record: JobRecord) -> float | None:
    """To within a moment, since starts and ends are written in batches."""
    if not (record.state == State.FINISHED and record.started_at and record.finished_at):
        return None
    began, ended = map(clock.from_column, (record.started_at, record.finished_at))
    return (ended - began).total_seconds()
