from django.contrib import admin
from django.db import transaction
from django.http import HttpResponse
from django.urls import include, path
from django.views.decorators.csrf import csrf_exempt

from django_activejob.views import metrics
from tests.sample.admin import custom_site
from tests.sample.jobs import Increments
from tests.sample.models import Order


@csrf_exempt
@transaction.atomic
def enqueue(request):
    """It reads and then writes, which SQLite refuses after a plain BEGIN."""
    for _ in range(20 * Order.objects.count()):
        Increments.perform_later()
    return HttpResponse()


urlpatterns = [
    path("enqueue/", enqueue),
    path("metrics/", metrics),
    path("admin/", admin.site.urls),
    path("accounts/", include("django.contrib.auth.urls")),
    path("custom/", custom_site.urls),
]
