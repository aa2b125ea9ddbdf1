"""The language and time zone that travel with a job."""
from contextlib import contextmanager
from datetime import tzinfo
from typing import Any, Iterator, Mapping

from django.conf import settings
from django.utils import timezone, translation
from django.utils.translation.trans_real import language_code_re

from django_activejob.arguments import zones
from django_activejob.arguments.rails_zones import IANA_NAMES
from django_activejob.errors import UnreadableJob
from django_activejob.text import quoted

_usable_zones: dict[str, tzinfo] = {}


def current() -> dict[str, str | None]:
    return {
        "locale": translation.get_language(),
        "timezone": zones.name_of(timezone.get_current_timezone()),
    }


def activate(payload: Mapping[str, Any]) -> None:
    """Replace both, so that nothing that an earlier job activated remains."""
    language = payload.get("locale") or ""
    is_language = language_code_re.match(language.replace("_", "-"))
    translation.activate(language if is_language else settings.LANGUAGE_CODE)
    zone = _usable_zones.get(payload.get("timezone") or "")
    timezone.activate(zone or timezone.get_default_timezone())


@contextmanager
def preserved() -> Iterator[None]:
    """For a caller that has a language and zone of its own to come back to."""
    with translation.override(None), timezone.override(None):
        yield


def require_known_zone(payload: Mapping[str, Any]) -> None:
    name = payload.get("timezone")
    if name and name not in _usable_zones:
        try:
            with timezone.override(zones.fixed_offset(name) or IANA_NAMES.get(name, name)):
                _usable_zones[name] = timezone.get_current_timezone()
        except (KeyError, ValueError, OSError) as error:
            raise UnreadableJob(f"This process has no time zone {quoted(name)}.") from error
