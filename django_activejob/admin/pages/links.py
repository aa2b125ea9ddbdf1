"""Link the records among a job's arguments to their own admin pages."""
from typing import Any

from django.contrib.admin import AdminSite
from django.contrib.admin.utils import quote
from django.db import router
from django.http import HttpRequest
from django.urls import NoReverseMatch, reverse
from django.utils.html import format_html, format_html_join

from django_activejob.arguments.global_id import GlobalID
from django_activejob.arguments.preview import Reference, pieces_of
from django_activejob.errors import UnreadableJob


def linked(preview: Any, site: AdminSite, request: HttpRequest) -> str:
    """A preview, in which each model instance links to its own admin page."""

    def piece(text: str) -> tuple[str]:
        url = _admin_url(text, site, request) if isinstance(text, Reference) else None
        return (format_html('<a href="{}">{}</a>', url, text) if url else text,)

    return format_html_join("", "{}", map(piece, pieces_of(preview)))


def _admin_url(uri: str, site: AdminSite, request: HttpRequest) -> str | None:
    try:
        name = GlobalID.parse(uri)
    except UnreadableJob:
        return None
    for model in (name.model, name.model._meta.concrete_model or name.model):
        model_admin = site._registry.get(model)
        if model_admin is None or not model_admin.has_view_or_change_permission(request):
            continue
        # On another database, the same key would lead to another record.
        if name.alias not in (
            router.db_for_write(name.model),
            model_admin.get_queryset(request).db,
        ):
            continue
        view = f"admin:{model_admin.opts.app_label}_{model_admin.opts.model_name}_change"
        try:
            return reverse(view, args=[quote(name.id)], current_app=site.name)
        except NoReverseMatch:
            return None
    return None
