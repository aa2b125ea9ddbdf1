"""The tabs above the list of jobs, and the filters beside it."""
from typing import Any, Iterator

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from django_activejob import operations
from django_activejob.models import JobRecord, State
from django_activejob.text import one_line

# Choices come from the first rows of the list, so that a large table does not slow the page.
ROWS_SAMPLED = 5000
MOST_CHOICES = 50

_TAB_ORDER = [
    State.FAILED,
    State.RETRYING,
    State.SCHEDULED,
    State.QUEUED,
    State.BLOCKED,
    State.RUNNING,
    State.FINISHED,
    State.DISCARDED,
]


def chosen_state(request: HttpRequest) -> str | None:
    state = request.GET.get("state") or request.GET.get("state__exact") or ""
    return state.strip().lower() or None


def tabs(request: HttpRequest, changelist: Any) -> Iterator[dict[str, Any]]:
    counts = operations.counts_by_state()

    def tab(state: str | None, label: str, count: int) -> dict[str, Any]:
        url = changelist.get_query_string({"state": state}, remove=["state", "o"])
        is_current = state == chosen_state(request)
        return {"state": state, "label": label, "count": count, "url": url, "current": is_current}

    yield tab(None, _("All"), sum(counts.values()))
    for state in _TAB_ORDER:
        if state is not State.BLOCKED or counts[state]:
            yield tab(state.value, state.label, counts[state])


class StateFilter(admin.SimpleListFilter):
    """The tabs are its links, so it has none in the sidebar."""

    title = _("state")
    parameter_name = "state"
    template = "admin/activejob/jobrecord/no_filter.html"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return State.choices

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        state = chosen_state(request)
        return queryset.filter(state=state) if state else queryset


class _ValueFilter(admin.SimpleListFilter):
    parameter_name: str

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        state = chosen_state(request)
        records = JobRecord.objects.filter(state=state) if state else JobRecord.objects.all()
        sample = records.order_by(*operations.in_useful_order(state))[:ROWS_SAMPLED]
        values = sorted(set(sample.values_list(self.parameter_name, flat=True)) - {""})
        shown = dict.fromkeys([*values[:MOST_CHOICES], *filter(None, [self.value()])])
        short_names = [self.label_for(value) for value in shown]
        return [
            (value, one_line(name if short_names.count(name) == 1 else value))
            for value, name in zip(shown, short_names)
        ]

    def label_for(self, value: str) -> str:
        return value.rpartition(".")[2]

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        return queryset.filter(**{self.parameter_name: self.value()}) if self.value() else queryset


class QueueFilter(_ValueFilter):
    title = _("queue")
    parameter_name = "queue_name"

    def label_for(self, value: str) -> str:
        return value


class JobClassFilter(_ValueFilter):
    title = _("job")
    parameter_name = "job_class"


class ErrorFilter(_ValueFilter):
    title = _("error")
    parameter_name = "error_class"
