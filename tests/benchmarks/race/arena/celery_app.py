"""Celery's command leaves it to the project to set Django up."""
import django

django.setup()

from arena.queues.celery import app  # noqa: E402, F401
