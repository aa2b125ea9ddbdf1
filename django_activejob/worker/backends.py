"""The one place where the worker names a backend."""
from django_activejob.adapters.backend import Backend
from django_activejob.adapters.database.backend import DatabaseBackend
from django_activejob.core.queues import QueuePattern
from django_activejob.worker.plan import Plan


def backend_for(plan: Plan) -> Backend:
    return DatabaseBackend([QueuePattern(text) for text in plan.queues])
