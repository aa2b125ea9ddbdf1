"""Keep a broker's password out of Django's error reports, which list the settings.

Django hides a setting by its name, and ``REDIS_URL`` is not among those. The mail that ``ADMINS``
get for a failed job is such a report.
"""
import re
from typing import Any

from django_activejob.arguments.masking import MASK, mask_urls

_BROKER_URL = re.compile(r"^(\s*(?:rediss?|unix|sentinel|amqps?|pyamqp|sqs)://)(.*@)?", re.I | re.S)


def mask_broker_urls_in_error_reports() -> None:
    from django.views.debug import SafeExceptionReporterFilter

    djangos = SafeExceptionReporterFilter.cleanse_setting

    def cleanse_setting(self: Any, key: Any, value: Any) -> Any:
        if isinstance(value, str) and (url := _BROKER_URL.match(value)):
            value = url[1] + f"{MASK}@" * bool(url[2]) + mask_urls(value[url.end() :])
        return djangos(self, key, value)

    if djangos.__module__ != __name__:
        SafeExceptionReporterFilter.cleanse_setting = cleanse_setting  # type: ignore[assignment]
