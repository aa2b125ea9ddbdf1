"""Whether the settings are valid, and in the places where they are read."""
import difflib
from typing import Iterator

from django.conf import settings
from django.core import checks

from django_activejob import conf
from django_activejob.adapters import SidekiqAdapter, choice
from django_activejob.checks.messages import errors_from

QUEUED_MAIL = "django_activejob.mail.EmailBackend"


def check_settings() -> Iterator[checks.Error]:
    if not_a_dict := list(errors_from(conf.given, "activejob.E002")):
        yield from not_a_dict
        return
    for key in conf.given():
        yield from errors_from(lambda: conf.get(key), "activejob.E002")


def check_mail() -> Iterator[checks.Error]:
    if "EMAIL_BACKEND" in conf.given():
        from django_activejob.mail.delivery import real_backend_class

        yield from errors_from(real_backend_class, "activejob.E013")


def check_placement() -> Iterator[checks.Warning]:
    return (checks.Warning(text, id="activejob.W006") for text in _misplaced_settings())


def _misplaced_settings() -> Iterator[str]:
    for name in filter(str.isupper, dir(settings)):
        if name.startswith("ACTIVEJOB_"):
            yield f"{name} is not read. The settings are QUEUE_ADAPTER, and the dict ACTIVEJOB."
        for ours in difflib.get_close_matches(name, ["QUEUE_ADAPTER", "ACTIVEJOB"], cutoff=0.9):
            if not hasattr(settings, ours):
                yield f"{name} is not read. Did you mean {ours}?"
    if "EMAIL_BACKEND" in conf.given() and not settings.is_overridden("EMAIL_BACKEND"):
        yield f"ACTIVEJOB['EMAIL_BACKEND'] has no effect without EMAIL_BACKEND = {QUEUED_MAIL!r}."
    backend = settings.EMAIL_BACKEND
    if backend.startswith("django_activejob.") and backend != QUEUED_MAIL:
        yield f"EMAIL_BACKEND is {backend!r}. For queued mail, write {QUEUED_MAIL!r}."
    if hasattr(settings, "REDIS_URL") and "REDIS_URL" not in conf.given():
        if any(isinstance(each, SidekiqAdapter) for each in choice.adapters_in_use()):
            yield "The sidekiq adapter does not read REDIS_URL. Set ACTIVEJOB['REDIS_URL'] to it."
