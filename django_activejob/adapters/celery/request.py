"""What a Celery worker does with one of our messages when its task has not returned."""
from contextlib import suppress

from celery.worker import state
from celery.worker.request import Request
from django import db

from django_activejob.adapters.database import recovery
from django_activejob.core import deserializing
from django_activejob.errors import MalformedJob


class RequeuingRequest(Request):
    def reject(self, requeue: bool = False) -> None:
        """Celery would drop a job that the project's hard time limit has killed."""
        if state.should_stop is not None and self.args:
            with suppress(db.Error, MalformedJob):
                recovery.excuse_death_elsewhere(deserializing.parse(self.args[0]))
        super().reject(requeue=True)
