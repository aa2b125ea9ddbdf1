"""Jobs in Django's admin. For a custom site: ``site.register(JobRecord, JobRecordAdmin)``."""
from django.contrib import admin

from django_activejob.admin.enqueuing import enqueue_action
from django_activejob.admin.model_admin import JobRecordAdmin
from django_activejob.admin.related import RelatedJobsMixin
from django_activejob.models import JobRecord

admin.site.register(JobRecord, JobRecordAdmin)

__all__ = ["JobRecordAdmin", "RelatedJobsMixin", "enqueue_action"]
