"""The language and time zone that travel with a job."""
from contextlib import contextmanager
from datetime import tzinfo
from typing import Any, Iterator, Mapping

from django.conf import settings
from django.core.signals import setting_changed
from django.dispatch import receiver
from django.utils import timezone, translation
from django.utils.translation import trans_real

from django_activejob.arguments import zones
from django_activejob.arguments.rails_zones import IANA_NAMES
from django_activejob.core.thread_state import values_of
from django_activejob.errors import UnreadableJob
from django_activejob.text import quoted

Names = tuple[str | None, str | None]

_usable_zones: dict[str, tzinfo] = {}
# They hardly ever change between jobs. Each pairs ``_active()`` with what it stood for.
_last_named: tuple[Any, Any] = None, None
_last_activated: tuple[Any, Any] = None, None


def current() -> Names:
    global _last_named
    active, names = _last_named
    if active != _active():
        names = translation.get_language(), zones.name_of(timezone.get_current_timezone())
        _last_named = _active(), names
    return names


def activate(payload: Mapping[str, Any]) -> None:
    """Replace both, so that nothing that an earlier job activated remains."""
    global _last_activated
    language, zone = payload.get("locale") or "", _usable_zones.get(payload.get("timezone") or "")
    if _last_activated != (_active(), (language, id(zone))):
        is_language = trans_real.language_code_re.match(language.replace("_", "-"))
        translation.activate(language if is_language else settings.LANGUAGE_CODE)
        timezone.activate(zone or timezone.get_default_timezone())
        _last_activated = _active(), (language, id(zone))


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


def _active() -> tuple[object, object, int]:
    """With the zone's id, since two zones can be equal and have different names."""
    language = values_of(trans_real._active).get("value")  # type: ignore[attr-defined]
    zone = values_of(timezone._active).get("value")  # type: ignore[attr-defined]
    return language, zone, id(zone)


@receiver(setting_changed)
def _forget_names(**kwargs: Any) -> None:
    global _last_named, _last_activated
    _last_named = _last_activated = None, None
