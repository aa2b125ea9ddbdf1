"""Filters for the admin's pages. Django imports this in any project, so it needs no admin."""
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from django import template
from django.utils import formats, timezone
from django.utils.html import format_html
from django.utils.timesince import timesince
from django.utils.translation import gettext, ngettext

from django_activejob import operations
from django_activejob.core import clock
from django_activejob.durations import in_words
from django_activejob.text import one_line, shorten

register = template.Library()


@register.filter
def count(number: int) -> str:
    written = formats.number_format(int(number), use_l10n=True, force_grouping=True)
    return f"{written}+" if operations.any_is_cut(number) else written


@register.filter
def percentage(share: float) -> str:
    """Any share above none shows as one."""
    percent = max(round(share * 100, 1), 0.1) if share else 0
    return gettext("%s%%") % formats.number_format(f"{percent:g}")


@register.filter
def length_of_time(seconds: float | None) -> str:
    return "" if seconds is None else in_words(seconds)


@register.filter
def line(text: str, length: int = 200) -> str:
    return shorten(one_line(str(text)[: length + 1]), length)


@register.filter
def last_part(dotted: str) -> str:
    return one_line(dotted.rpartition(".")[2])


@register.filter
def moment(value: datetime | None, exact: bool = False) -> str:
    """How long ago or ahead it is. The exact time is in the tooltip, or else shown as well."""
    if value is None:
        return ""
    utc = clock.from_column(value)
    local = timezone.localtime(utc)
    written = f"{formats.date_format(local)}, {local:%H:%M:%S %Z}"
    if exact:
        html = '<time datetime="{0}">{1}</time> <span class="quiet">({2})</span>'
    else:
        html = '<time datetime="{0}" title="{1}">{2}</time>'
    return format_html(html, utc.isoformat(), written, _relative(utc))


@register.simple_tag
def query(base: Any = None, **changes: Any) -> str:
    """A query string, which is on its first page unless told otherwise."""
    fields = {**(base.dict() if base else {}), "p": None, **changes}
    return "?" + urlencode({name: value for name, value in fields.items() if value})


def _relative(utc: datetime) -> str:
    now = clock.now()
    seconds = int(abs((utc - now).total_seconds()))
    if seconds < 120:
        length = ngettext("%d second", "%d seconds", seconds) % seconds
    else:
        length = timesince(min(utc, now), max(utc, now))
    return (gettext("in %s") if utc > now else gettext("%s ago")) % length
