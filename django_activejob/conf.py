"""The ``ACTIVEJOB`` setting: its keys, their defaults and what each accepts."""
import re
from datetime import timedelta
from functools import cache
from typing import Any, Callable, Mapping, NamedTuple

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver

from django_activejob.durations import to_positive_timedelta, to_timedelta
from django_activejob.text import did_you_mean, quoted

DEFAULT_GLOBAL_ID_APP = "django"


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"must be a string, not of type {type(value).__name__}.")
    return value.strip()


def _token(value: object) -> str:
    """None, as from an unset environment variable, is as good as none."""
    return "" if value is None else _text(value)


def _matching(pattern: str, allowed: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        if not re.fullmatch(pattern, _text(value)):
            raise ValueError(f"must be made of {allowed}, not {quoted(value)}.")
        return _text(value)

    return parse


def _database_alias(value: object) -> str:
    alias = _text(value)
    if alias not in settings.DATABASES:
        aliases = ", ".join(settings.DATABASES)
        raise ValueError(f"must be an alias in DATABASES ({aliases}), not {quoted(value)}.")
    return alias


def _retention(value: object) -> timedelta:
    duration = to_timedelta(value)
    if duration < timedelta(0):
        raise ValueError(f"must be zero or more, not {quoted(value)}.")
    return duration


def _models_by_name(value: object) -> dict[str, type]:
    example = "such as {'Order': 'shop.Order'}"
    if not isinstance(value, Mapping):
        raise ValueError(f"must be a dict, {example}, not {quoted(value)}.")
    try:
        name = _matching(r"[\w:.]+", "letters, digits, colons and dots")
        return {name(key): apps.get_model(_text(label)) for key, label in value.items()}
    except (LookupError, ValueError) as error:
        raise ValueError(f"must map names to installed models, {example}: {error}") from None


class Option(NamedTuple):
    default: Any
    parse: Callable[[Any], Any]


OPTIONS = {
    "DATABASE": Option("default", _database_alias),
    "EMAIL_BACKEND": Option("django.core.mail.backends.smtp.EmailBackend", _text),
    "GLOBAL_ID_APP": Option(
        DEFAULT_GLOBAL_ID_APP, _matching(r"[A-Za-z0-9-]+", "letters, digits and hyphens")
    ),
    "GLOBAL_ID_MODELS": Option({}, _models_by_name),
    "KEEP_DISCARDED": Option(timedelta(weeks=1), _retention),
    "KEEP_FINISHED": Option(timedelta(days=1), _retention),
    "METRICS_TOKEN": Option("", _token),
    "QUEUE_NAME_PREFIX": Option(
        "", _matching(r"[A-Za-z0-9_.:-]{0,40}", "up to 40 letters, digits and any of _.:-")
    ),
    "REDIS_URL": Option("redis://localhost:6379/0", _text),
    "WORKER_LOST_AFTER": Option(timedelta(seconds=30), to_positive_timedelta),
}


def given() -> Mapping[str, Any]:
    """The setting as the project wrote it."""
    values = getattr(settings, "ACTIVEJOB", {})
    if not isinstance(values, Mapping):
        raise ImproperlyConfigured(
            f"ACTIVEJOB must be a dict, not of type {type(values).__name__}. "
            "Write ACTIVEJOB = {'KEEP_FINISHED': 3600}, say."
        )
    return values


@cache
def get(key: str) -> Any:
    """One option's value, checked, with durations as timedeltas."""
    if key == "QUEUE_ADAPTER":
        raise ImproperlyConfigured(
            "QUEUE_ADAPTER is a setting of its own. Move it out of ACTIVEJOB."
        )
    if key not in OPTIONS:
        raise ImproperlyConfigured(
            f"ACTIVEJOB has no key {quoted(key)}.{did_you_mean(key, OPTIONS)} "
            f"Its keys are {', '.join(OPTIONS)}."
        )
    default, parse = OPTIONS[key]
    try:
        return parse(given()[key]) if key in given() else default
    except ValueError as error:
        raise ImproperlyConfigured(f"ACTIVEJOB[{key!r}] {error}") from None


def advice_to_migrate() -> str:
    option = f" --database {get('DATABASE')}" * (get("DATABASE") != OPTIONS["DATABASE"].default)
    return f"The job tables do not exist yet. Run: python manage.py migrate{option}"


@receiver(setting_changed)
def _forget_values(**kwargs: Any) -> None:
    get.cache_clear()
