from importlib import import_module

from django.apps import AppConfig
from django.conf import settings


class Sample(AppConfig):
    name = "tests.sample"

    def ready(self):
        if hasattr(settings, "CELERY_BROKER_URL"):  # It is slow to import.
            import_module("tests.sample.celery")
