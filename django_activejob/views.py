"""Metrics for Prometheus. Mount the view in the project's URLs::

    path("metrics/", metrics)
"""
from django.core.exceptions import ImproperlyConfigured
from django.db import connections, transaction
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from django_activejob import conf

_PERMISSIONS = ("activejob.view_jobrecord", "activejob.change_jobrecord")
_REFUSAL = (
    "Send ACTIVEJOB['METRICS_TOKEN'] as a bearer token, or log in as a user who may view jobs.\n"
)


@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    if not (_has_the_token(request) or _has_a_permitted_user(request)):
        challenge = {"WWW-Authenticate": "Bearer"}
        return HttpResponse(_REFUSAL, "text/plain", status=401, headers=challenge)
    try:
        from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
    except ImportError as error:
        raise ImproperlyConfigured(
            f"The metrics view needs a package that cannot be imported ({error}). "
            'Run: pip install "django-activejob[prometheus]"'
        ) from None
    from django_activejob.metrics import registry

    return HttpResponse(generate_latest(registry()), CONTENT_TYPE_LATEST)


for _alias in connections:  # On SQLite, a transaction would take the write lock.
    transaction.non_atomic_requests(_alias)(metrics)


def _has_the_token(request: HttpRequest) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").strip().partition(" ")
    token = conf.get("METRICS_TOKEN")
    return (
        bool(token) and scheme.lower() == "bearer" and constant_time_compare(given.strip(), token)
    )


def _has_a_permitted_user(request: HttpRequest) -> bool:
    user = getattr(request, "user", None)
    return user is not None and any(map(user.has_perm, _PERMISSIONS))
