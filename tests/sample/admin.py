from django.contrib import admin

from django_activejob.admin import JobRecordAdmin, RelatedJobsMixin, enqueue_action
from django_activejob.models import JobRecord
from tests.sample.jobs import Increments, Rename
from tests.sample.models import Order, Page, ProxyOrder


@admin.register(Order, ProxyOrder, Page)
class WithJobs(RelatedJobsMixin, admin.ModelAdmin):
    actions = [
        enqueue_action(Rename),
        enqueue_action(Rename.set(wait=60), "Rename later"),
        enqueue_action(Increments),
    ]


custom_site = admin.AdminSite(name="custom")
custom_site.register(JobRecord, JobRecordAdmin)
custom_site.register(Order, WithJobs)
