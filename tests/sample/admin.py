from django.contrib import admin

from django_activejob.admin import JobRecordAdmin
from django_activejob.models import JobRecord
from tests.sample.models import Order, Page

admin.site.register([Order, Page])

custom_site = admin.AdminSite(name="custom")
custom_site.register(JobRecord, JobRecordAdmin)
custom_site.register(Order)
