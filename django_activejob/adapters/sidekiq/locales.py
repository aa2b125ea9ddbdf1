"""Rails fails a job whose language or zone it does not know, so it gets forms that it may know.

The exact ones travel beside them, in a key that Rails ignores.
"""
from functools import lru_cache
from typing import Any

from django.utils.translation import to_locale

from django_activejob.arguments import zones
from django_activejob.core.payloads import Payload

_EXACT = "django_locale"
_FROM_RAILS = {"zh-CN": "zh-hans", "zh-TW": "zh-hant"}
_FOR_RAILS = {"en-us": "en", **{language: tag for tag, language in _FROM_RAILS.items()}}


def for_rails(payload: Payload) -> dict[str, Any]:
    """The keys to change."""
    return _for_rails(payload.get("locale"), payload.get("timezone"))


def restored(fields: dict[str, Any]) -> dict[str, Any]:
    if type(exact := fields.pop(_EXACT, None)) is dict:
        fields.update(locale=exact.get("locale"), timezone=exact.get("timezone"))
    elif type(tag := fields.get("locale")) is str:
        fields["locale"] = _FROM_RAILS.get(tag, tag)
    return fields


@lru_cache(maxsize=1024)
def _for_rails(language: str | None, zone: str | None) -> dict[str, Any]:
    exact = {"locale": language, "timezone": zone}
    readable = {
        "locale": language and _FOR_RAILS.get(language, to_locale(language).replace("_", "-")),
        "timezone": None if zone and zones.fixed_offset(zone) else zone,
    }
    return {} if readable == exact else {**readable, _EXACT: exact}
