"""Publish jobs as messages for the task."""
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any, Iterator

import celery
from celery.app.routes import Router
from django.core.signals import setting_changed
from django.dispatch import receiver
from kombu import pools

from django_activejob.adapters.celery import task
from django_activejob.adapters.celery.app import impatient, project_app
from django_activejob.adapters.celery.queues import make_known, name_in, named_queues, require_queue
from django_activejob.adapters.sending.routes import WORKERS_PATIENCE, Jobs, Parcel
from django_activejob.adapters.sending.threaded_route import ThreadedRoute
from django_activejob.core.job import ApplicationJob
from django_activejob.core.privacy import Contents
from django_activejob.text import shorten


@lru_cache(maxsize=1024)
def route_to(queue: str, job_name: str) -> "CeleryRoute":
    app = project_app()
    require_queue(app, queue, job_name)
    return _route_of(app)


class CeleryRoute(ThreadedRoute):
    def __init__(self, app: celery.Celery) -> None:
        super().__init__("Celery's broker", self._publish)
        self._app = app
        self._named_queues = named_queues()
        # With none of the project's routes, whose exchange may lead nowhere with our queue's key.
        self._router = Router((), app.amqp.queues, app.conf.task_create_missing_queues, app)
        self._queue_named = cache(lambda name: app.amqp.queues[name_in(app, name)])
        # So that a thread which is left behind ends, and frees its place in the pool.
        self._connection = impatient(app.connection_for_write(), WORKERS_PATIENCE)

    def parcels(self, jobs: Jobs) -> Iterator[Parcel]:
        for name in {job.queue_name for job in jobs} - self._named_queues:
            make_known(name)
        return super().parcels(jobs)

    def _publish(self, job: ApplicationJob) -> None:
        with pools.producers[self._connection].acquire(block=True) as producer:
            try:
                self._send_task(job, producer)
            except Exception:
                producer.connection.collect()  # The next use makes a new one.
                producer.connection.maybe_switch_next()  # Kombu would not, after a long silence.
                raise

    def _send_task(self, job: ApplicationJob, producer: Any) -> None:
        payload, queue = job.serialize(), self._queue_named(job.queue_name)
        # Kombu knows that too, but would first make a copy of the queue.
        is_declared = hash(queue) in producer.connection.declared_entities
        self._app.send_task(
            task.NAME,
            [payload],
            task_id=job.provider_job_id,
            queue=queue,
            declare=[] if is_declared else None,
            router=self._router,
            result_cls=lambda task_id: SimpleNamespace(),  # Celery's would load the result backend.
            producer=producer,
            retry=False,
            serializer="json",
            ignore_result=True,
            add_to_parent=False,
            # What Celery's log and monitors show.
            shadow=job.job_name,
            argsrepr=f"({shorten(Contents(payload, type(job)).summary(), 300)})",
            kwargsrepr="{}",
        )


_route_of = cache(CeleryRoute)


@receiver(setting_changed)
def _forget_routes(**kwargs: Any) -> None:
    _route_of.cache_clear()
    route_to.cache_clear()
