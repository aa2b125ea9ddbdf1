"""The task. Importing this adds it to every Celery app, present or to come."""
import mmap
import multiprocessing
from importlib import import_module
from typing import Any

from celery import shared_task, signals

from django_activejob.adapters.choice import brokers_in_use
from django_activejob.adapters.database import recovery
from django_activejob.adapters.running import other_consumers
from django_activejob.adapters.running.consumer_monitor import consumer_monitor
from django_activejob.core import payloads, receiving
from django_activejob.errors import MalformedJob

NAME = "django_activejob.execute"  # Queued messages have it, so it has to stay.

_has_heard_stop = mmap.mmap(-1, 1)  # The processes that a worker forks share it.


@shared_task(
    name=NAME,
    bind=True,
    serializer="json",
    ignore_result=True,
    acks_late=True,
    reject_on_worker_lost=True,
    acks_on_failure_or_timeout=False,
    annotate=classmethod(lambda cls: None),  # The project's annotations could undo the above.
    Request="django_activejob.adapters.celery.request:RequeuingRequest",
)
def execute(task: Any, data: Any = None, *args: Any, **kwargs: Any) -> None:
    """It takes any arguments, since a message that made it raise would come back for ever."""
    if (task.request.delivery_info or {}).get("redelivered"):
        # Celery would repeat a job that kills its process for ever. A row can count the deaths.
        job = receiving.receive(data, overrides={})
        if not isinstance(job._load_error, MalformedJob):
            other_consumers.patiently(lambda: recovery.count_death_elsewhere(payloads.of(job)))
            return
    multiprocessing.current_process().daemon = False  # Or the job could not use that module.
    other_consumers.execute(
        data, other_consumers.patiently, is_stopping=lambda: bool(_has_heard_stop[0])
    )


@signals.worker_shutting_down.connect
def _note_stop(**kwargs: Any) -> None:
    _has_heard_stop[0] = 1


@signals.worker_process_shutdown.connect
def _finish_process(**kwargs: Any) -> None:
    consumer_monitor().finish()  # It skips what is registered to run at exit.


@signals.worker_init.connect
def _prepare_worker(sender: Any, **kwargs: Any) -> None:
    is_on_redis = sender.app.connection_for_read().transport.driver_type == "redis"
    if is_on_redis and any(adapter.name == "celery" for adapter in brokers_in_use()):
        import_module("django_activejob.adapters.celery.redis_transport").mend(sender.app)
