"""Puts the pages on an admin site."""
from typing import Any

from django.contrib import admin
from django.db import connections, transaction
from django.http import HttpRequest
from django.urls import URLPattern
from django.utils.module_loading import import_string


def _from_pages(path: str) -> Any:
    """Imported late, since every process loads this module, and few show a page."""
    return import_string(f"django_activejob.admin.pages.{path}")


class JobRecordAdmin(admin.ModelAdmin):
    """Looking needs the view permission, and any action needs the change permission."""

    @property
    def pages(self) -> tuple[Any, ...]:
        return _from_pages("routing.TABS")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_urls(self) -> list[URLPattern]:
        urls = [*_from_pages("routing.urls_for")(self), *super().get_urls()]
        # One long transaction would hold up the workers, and on SQLite even a look would.
        for url in urls:
            for alias in connections:
                transaction.non_atomic_requests(alias)(url.callback)
        return urls

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        page = _from_pages("job_list.JobList")
        return page.as_view(model_admin=self, extra_context=extra_context)(request)

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> Any:
        view = _from_pages("job.JobPage").as_view(model_admin=self, extra_context=extra_context)
        return view(request, object_id=object_id)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> Any:
        return self.change_view(request, object_id)  # Its timeline has that.
