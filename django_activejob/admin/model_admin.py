"""Puts the pages on an admin site."""
from typing import Any

from django.contrib import admin
from django.db import connections, transaction
from django.http import HttpRequest
from django.urls import URLPattern, path

from django_activejob.admin.pages.batches import Batches, BatchPage
from django_activejob.admin.pages.failures import Failures
from django_activejob.admin.pages.history import History
from django_activejob.admin.pages.job import JobPage
from django_activejob.admin.pages.job_classes import JobClasses
from django_activejob.admin.pages.job_list import JobList
from django_activejob.admin.pages.overview import Overview
from django_activejob.admin.pages.queues import Queues
from django_activejob.admin.pages.schedules import Schedules
from django_activejob.admin.pages.workers import Workers


class JobRecordAdmin(admin.ModelAdmin):
    """Looking needs the view permission, and any action needs the change permission."""

    pages = (Overview, Failures, JobList, Batches, Schedules, Queues, Workers, JobClasses, History)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_urls(self) -> list[URLPattern]:
        guarded = self.admin_site.admin_view
        own = [
            path(f"{page.name}/", guarded(page.as_view(model_admin=self)), name=page.url_name())
            for page in self.pages
            if page is not JobList
        ]
        batch = guarded(BatchPage.as_view(model_admin=self))
        own.append(path("batches/<uuid:batch_id>/", batch, name="activejob_jobrecord_batch"))
        urls = [*own, *super().get_urls()]
        # One long transaction would hold up the workers, and on SQLite even a look would.
        for url in urls:
            for alias in connections:
                transaction.non_atomic_requests(alias)(url.callback)
        return urls

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return JobList.as_view(model_admin=self, extra_context=extra_context)(request)

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> Any:
        view = JobPage.as_view(model_admin=self, extra_context=extra_context)
        return view(request, object_id=object_id)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> Any:
        return self.change_view(request, object_id)  # Its timeline has that.
