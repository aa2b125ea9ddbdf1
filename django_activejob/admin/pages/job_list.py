"""The jobs in each state."""
from typing import Any, NamedTuple

from django.core.exceptions import BadRequest
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from django_activejob import operations
from django_activejob.admin.pages.base import Page
from django_activejob.admin.pages.job_actions import JobAction, mark_of_now
from django_activejob.admin.pages.list_form import ListForm
from django_activejob.models import State

JOBS_PER_PAGE = 50

_TAB_ORDER = (
    State.FAILED,
    State.RETRYING,
    State.SCHEDULED,
    State.QUEUED,
    State.BLOCKED,
    State.RUNNING,
    State.FINISHED,
    State.DISCARDED,
)


class Tab(NamedTuple):
    state: str
    label: str
    jobs: int


def state_tabs(status: operations.Status) -> list[Tab]:
    tabs = (Tab(state.value, state.label, status.counts[state]) for state in _TAB_ORDER)
    return [tab for tab in tabs if tab.jobs or tab.state != State.BLOCKED]


class JobList(Page):
    name, title = "changelist", _("Jobs")

    def contents(self) -> dict[str, Any]:
        form = ListForm(self.request.GET)
        is_valid = form.is_valid()
        selection = form.selection()
        form.offer(*selection.choices())
        seen = mark_of_now()  # Before the rows are read, so that it covers no more than they do.
        found = selection.find() if is_valid else operations.Found({})
        paginator = Paginator(list(found.rows), JOBS_PER_PAGE)
        page = paginator.get_page(self.request.GET.get("p", 1))
        state = selection.state
        return {
            "form": form,
            "state": state,
            "is_filtered": selection != operations.Selection(state),
            "tabs": state_tabs(self.status),
            "total": operations.total_of(self.status.counts.values()),
            "is_capped": operations.any_is_cut(*self.status.counts.values()),
            "found": found,
            "records": operations.summaries(list(page)),
            "page": page,
            "page_numbers": list(paginator.get_elided_page_range(page.number, on_each_side=2)),
            "seen": seen,
            "cancelled": operations.cancelled_jobs(),
            "may_retry": self.may_change and state in (None, *operations.RETRYABLE),
            "may_discard": self.may_change and state in (None, *operations.DISCARDABLE),
            "may_cancel": self.may_change and state in (None, State.RUNNING),
            **self._left_out(selection),
            "problems": [*self.status.outages(), *self.status.absence_of_workers()],
        }

    def post(self, request: HttpRequest) -> HttpResponse:
        if "all" not in request.POST:
            return JobAction(self).on_jobs(request.POST.getlist("job"))
        if not (form := ListForm(request.GET)).is_valid():
            raise BadRequest("A filter is not valid.")
        return JobAction(self).on_all(form.selection(), list(form.in_words()))

    def _left_out(self, selection: operations.Selection) -> dict[str, Any]:
        """The jobs that have no row."""
        brokers, state, queue = self.status.brokers, selection.state, selection.queue_name
        counts = {each: self.status.without_a_row(each, queue) for each in State.values}
        has_glimpses = state in (State.QUEUED, State.SCHEDULED) and counts[state or ""]
        return {
            "left_out": {name: n for name, n in counts.items() if n and state in (None, name)},
            "glimpses": brokers.first(state or "", queue) if has_glimpses else [],
            "lacks_finished": brokers.are_used and state in (None, State.FINISHED),
            "closed_adapters": brokers.closed_adapters if state in (None, State.QUEUED) else [],
        }
