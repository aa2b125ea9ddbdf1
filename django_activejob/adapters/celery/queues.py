"""Which queues there are, and what ours are called in Celery."""
import celery
from celery.app.amqp import Queues

from django_activejob.adapters.celery.adapter import CeleryAdapter
from django_activejob.adapters.choice import queues_performed_on
from django_activejob.core import registry
from django_activejob.core.queues import with_prefix
from django_activejob.errors import EnqueueError
from django_activejob.models import QueueRecord
from django_activejob.text import quoted


def declared_queues(app: celery.Celery) -> list[str]:
    """Those that a ``celery worker`` serves when it is given none."""
    return list(Queues(app.conf.task_queues)) or [app.conf.task_default_queue]


def named_queues() -> frozenset[str]:
    """Those that a ``runjobs`` knows of by itself."""
    named = queues_performed_on(CeleryAdapter, registry.start_up_classes())
    return frozenset([with_prefix("default"), *named])


def known_queues() -> set[str]:
    """Also those that jobs have been sent to."""
    return {*named_queues(), *QueueRecord.objects.values_list("name", flat=True)}


def make_known(queue: str) -> None:
    if not QueueRecord.objects.filter(name=queue).exists():
        QueueRecord.objects.bulk_create([QueueRecord(name=queue)], ignore_conflicts=True)


def name_in(app: celery.Celery, queue: str) -> str:
    """A ``celery worker`` that is given no queues then serves our default one."""
    return app.conf.task_default_queue if queue == "default" else queue


def require_queue(app: celery.Celery, queue: str, job_name: str) -> None:
    if not app.conf.task_create_missing_queues and name_in(app, queue) not in app.amqp.queues:
        raise EnqueueError(
            f"{job_name} is for the queue {quoted(queue)}, which is not in Celery's task_queues. "
            "Add it there, or turn on task_create_missing_queues."
        )
