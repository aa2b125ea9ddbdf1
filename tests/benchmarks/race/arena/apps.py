from importlib import import_module

from django.apps import AppConfig
from django.conf import settings


class Arena(AppConfig):
    name = "arena"

    def ready(self):
        self.queue = import_module(f"arena.queues.{settings.QUEUE_MODULE}")
