"""The console's pages, and their addresses."""
from typing import Any

from django.urls import URLPattern, path

from django_activejob.admin.pages.batches import Batches, BatchPage
from django_activejob.admin.pages.failures import Failures
from django_activejob.admin.pages.history import History
from django_activejob.admin.pages.job_classes import JobClasses
from django_activejob.admin.pages.job_list import JobList
from django_activejob.admin.pages.overview import Overview
from django_activejob.admin.pages.queues import Queues
from django_activejob.admin.pages.schedules import Schedules
from django_activejob.admin.pages.workers import Workers

TABS = (Overview, Failures, JobList, Batches, Schedules, Queues, Workers, JobClasses, History)


def urls_for(model_admin: Any) -> list[URLPattern]:
    """All but the list and the page of a job, which have a ModelAdmin's own addresses."""
    guarded = model_admin.admin_site.admin_view
    urls = [
        path(f"{page.name}/", guarded(page.as_view(model_admin=model_admin)), name=page.url_name())
        for page in TABS
        if page is not JobList
    ]
    batch = guarded(BatchPage.as_view(model_admin=model_admin))
    return [*urls, path("batches/<uuid:batch_id>/", batch, name="activejob_jobrecord_batch")]
