"""The language and time zone that travel with a job."""
from datetime import tzinfo
from typing import Any, Callable, Mapping, TypeVar

from django.conf import settings
from django.utils import timezone, translation
from django.utils.translation.trans_real import language_code_re

from django_activejob.arguments import zones
from django_activejob.errors import UnreadableJob
from django_activejob.text import quoted

T = TypeVar("T")

_usable_zones: dict[str, tzinfo] = {}


def current() -> dict[str, str | None]:
    return {
        "locale": translation.get_language(),
        "timezone": zones.name_of(timezone.get_current_timezone()),
    }


def call_in(payload: Mapping[str, Any], function: Callable[[], T]) -> T:
    """Call the function in the payload's language and zone, then restore the caller's."""
    with translation.override(_language(payload)), timezone.override(_zone(payload)):
        return function()


def require_known_zone(payload: Mapping[str, Any]) -> None:
    name = payload.get("timezone")
    if name and name not in _usable_zones:
        try:
            with timezone.override(zones.fixed_offset(name) or name):
                _usable_zones[name] = timezone.get_current_timezone()
        except (KeyError, ValueError, OSError) as error:
            raise UnreadableJob(f"This process has no time zone {quoted(name)}.") from error


def _zone(payload: Mapping[str, Any]) -> tzinfo | None:
    return _usable_zones.get(payload.get("timezone") or "")


def _language(payload: Mapping[str, Any]) -> str:
    language = payload.get("locale") or ""
    return (
        language if language_code_re.match(language.replace("_", "-")) else settings.LANGUAGE_CODE
    )
