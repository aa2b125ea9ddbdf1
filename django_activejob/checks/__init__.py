"""System checks: mistakes that ``manage.py check`` can find before any job runs."""
from typing import Any

from django.core import checks

from django_activejob.adapters import choice
from django_activejob.checks.adapters import check_adapter
from django_activejob.checks.database import check_database
from django_activejob.checks.job_classes import check_groups, check_job_class
from django_activejob.checks.messages import errors_from
from django_activejob.checks.settings import check_mail, check_placement, check_settings
from django_activejob.core import registry
from django_activejob.core.adapter_lookup import get_adapter


@checks.register("activejob")
def check_project(**kwargs: Any) -> list[checks.CheckMessage]:
    errors: list[checks.CheckMessage] = [*errors_from(get_adapter, "activejob.E001")]
    # The remaining checks read these settings.
    if wrong_settings := list(check_settings()):
        return [*errors, *wrong_settings]
    errors += check_database()
    errors += check_mail()
    for cls in registry.all_classes():
        errors += check_job_class(cls)
    errors += check_groups()
    if not any(error.id in ("activejob.E001", "activejob.E006") for error in errors):
        errors += check_placement()
        for adapter in choice.adapters_in_use():
            errors += check_adapter(adapter)
    return list({error.msg: error for error in errors}.values())
