"""A make-believe carrier whose API takes one booking every two minutes, and its client."""
import math
import time
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

from django.conf import settings
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from django_activejob import parse_retry_after

SECONDS_BETWEEN_BOOKINGS = 120


@csrf_exempt
@require_POST
def bookings(request: HttpRequest) -> HttpResponse:
    free_at = time.time() + SECONDS_BETWEEN_BOOKINGS
    if cache.add("carrier-free-at", free_at, timeout=SECONDS_BETWEEN_BOOKINGS):
        return HttpResponse(f"PARCEL-{request.POST['order']}", content_type="text/plain")
    seconds = math.ceil(cache.get("carrier-free-at", 0) - time.time())
    return HttpResponse(status=429, headers={"Retry-After": max(seconds, 1)})


class RateLimited(Exception):
    def __init__(self, retry_after: float) -> None:
        super().__init__(f"The carrier asks us to wait {retry_after:.0f} seconds.")
        self.retry_after = retry_after


def book(order_id: int) -> str:
    """Returns the tracking code."""
    opener = build_opener(ProxyHandler({}))  # The carrier is on this machine.
    try:
        with opener.open(settings.CARRIER_URL, f"order={order_id}".encode(), timeout=10) as answer:
            return answer.read().decode()
    except HTTPError as error:
        if error.code == 429:
            raise RateLimited(parse_retry_after(error.headers["Retry-After"]) or 60) from error
        raise
