"""The project's Celery app, and what our queues are called there."""
from functools import partial
from typing import Iterator, Sequence

import celery
from celery import _state
from celery.app.amqp import Queues
from django.core import checks
from django.core.exceptions import ImproperlyConfigured

from django_activejob.adapters.choice import check_queues
from django_activejob.core.job import ApplicationJob
from django_activejob.errors import EnqueueError
from django_activejob.text import quoted


def project_app() -> celery.Celery:
    """The first one made is the default. Any later one, for another service, becomes current."""
    for app in (_state.default_app, _state.get_current_app()):
        if app and (app.conf.broker_url or app.conf.broker_write_url):
            return app
    raise ImproperlyConfigured(
        "The celery adapter found no Celery app with a broker_url. Define one, and import it "
        "in the __init__.py of the project's package, so that it loads when Django does."
    )


def declared_queues(app: celery.Celery) -> list[str]:
    """Those that a ``celery worker`` serves when it is given none."""
    return list(Queues(app.conf.task_queues)) or [app.conf.task_default_queue]


def name_in(app: celery.Celery, queue: str) -> str:
    """A ``celery worker`` that is given no queues then serves our default one."""
    return app.conf.task_default_queue if queue == "default" else queue


def require_queue(app: celery.Celery, queue: str, job_name: str) -> None:
    if not app.conf.task_create_missing_queues and name_in(app, queue) not in app.amqp.queues:
        raise EnqueueError(
            f"{job_name} is for the queue {quoted(queue)}, which is not in Celery's task_queues. "
            "Add it there, or turn on task_create_missing_queues."
        )


def check(classes: Sequence[type[ApplicationJob]]) -> Iterator[checks.CheckMessage]:
    app = project_app()
    yield from check_queues(classes, partial(require_queue, app))
    if not {"json", "application/json"} & set(app.conf.accept_content):
        raise ImproperlyConfigured("Celery would drop every job. Add 'json' to its accept_content.")
    if app.conf.task_always_eager:
        yield checks.Warning(
            "Celery has task_always_eager on, but jobs wait for a worker.",
            hint="To run them at the call, set QUEUE_ADAPTER to 'inline'.",
            id="activejob.W004",
        )
