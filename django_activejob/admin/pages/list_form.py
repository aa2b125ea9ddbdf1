"""The filters above a list of jobs, as they stand in its address."""
from datetime import timedelta
from typing import Any, Collection, Iterator

from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from django_activejob import operations
from django_activejob.models import State
from django_activejob.text import one_line

NO_ERROR = "-"
MOST_CHOICES = 200
_SPANS = {"hour": timedelta(hours=1), "day": timedelta(days=1), "week": timedelta(weeks=1)}
_SPAN_LABELS = {"hour": _("Within an hour"), "day": _("Within a day"), "week": _("Within a week")}


class _Word(forms.ChoiceField):
    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").strip().lower()


def _name_field(label: Any) -> forms.CharField:
    return forms.CharField(label=label, required=False, strip=False, widget=forms.Select)


class ListForm(forms.Form):
    state = _Word(label=_("State"), choices=State.choices, required=False, widget=forms.HiddenInput)
    q = forms.CharField(label=_("Search"), required=False, max_length=500)
    queue_name = _name_field(_("Queue"))
    job_class = _name_field(_("Job"))
    error_class: Any = _name_field(_("Error"))
    within = _Word(
        label=_("Time"), choices=[("", _("Any time")), *_SPAN_LABELS.items()], required=False
    )

    def selection(self) -> operations.Selection:
        given = {name: self.cleaned_data.get(name) or None for name in self.fields}
        return operations.Selection(
            given["state"],
            given["queue_name"],
            given["job_class"],
            "" if given["error_class"] == NO_ERROR else given["error_class"],
            _SPANS.get(given["within"] or ""),
            given["q"] or "",
        )

    def offer(
        self, queues: Collection[str], classes: Collection[str], errors: Collection[str]
    ) -> None:
        self._offer("queue_name", gettext("Any queue"), queues)
        self._offer("job_class", gettext("Any job"), classes)
        self._offer("error_class", gettext("Any error"), errors)

    def in_words(self) -> Iterator[tuple[str, str]]:
        """Each filter that is set, with its label."""
        for name, value in self.cleaned_data.items():
            if value:
                choices = dict(getattr(self.fields[name], "choices", ()))
                yield str(self.fields[name].label), one_line(str(choices.get(value, value)))

    def _offer(self, name: str, anything: str, values: Collection[str]) -> None:
        chosen = [value] if (value := self.cleaned_data.get(name)) else []
        shown = sorted({*sorted(values)[:MOST_CHOICES], *chosen})
        short = [each if name == "queue_name" else each.rpartition(".")[2] for each in shown]
        labels = (name if short.count(name) == 1 else full for full, name in zip(shown, short))
        self.fields[name].widget.choices = [("", anything), *zip(shown, map(one_line, labels))]
