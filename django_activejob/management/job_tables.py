"""Stop a command with one clear line when the job tables are not there."""
from django import db
from django.apps import apps
from django.core.management import CommandError

from django_activejob import conf
from django_activejob.models.base import job_connection
from django_activejob.text import in_one_line


def require_job_tables() -> None:
    connection = job_connection()
    try:
        existing = connection.introspection.table_names()
    except db.Error as error:
        reason = in_one_line(error)
        raise CommandError(f"The database {connection.alias!r} cannot be reached: {reason}")
    models = apps.get_app_config("activejob").get_models()
    if any(model._meta.db_table not in existing for model in models):
        raise CommandError(conf.advice_to_migrate())
