from importlib import import_module

from django.apps import AppConfig
from django.conf import settings

from django_activejob.signals import job_finished
from tests.support import ledger


class Sample(AppConfig):
    name = "tests.sample"

    def ready(self):
        if hasattr(settings, "CELERY_BROKER_URL"):  # It is slow to import.
            import_module("tests.sample.celery")
        if getattr(settings, "NOTE_FINISHES", False):
            job_finished.connect(note_finish)


def note_finish(job, **details):
    """On a broker, most successes leave no row to count."""
    ledger.write(job.job_id, page="finishes")
