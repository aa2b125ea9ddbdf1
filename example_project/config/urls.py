from django.apps import apps
from django.contrib import admin
from django.urls import include, path
from shop import carrier, views

from django_activejob.views import metrics

urlpatterns = [
    path("", views.order_page),
    path("carrier/bookings/", carrier.bookings),
    path("admin/", admin.site.urls),
    path("metrics/", metrics),
]

if apps.is_installed("django_rq"):
    urlpatterns += [path("django-rq/", include("django_rq.urls"))]
