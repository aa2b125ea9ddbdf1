"""The project's Celery app, and connections to its broker."""
from functools import partial
from typing import Any, Iterator, Sequence

import celery
from celery import _state
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from kombu import Connection

from django_activejob.adapters.celery.queues import require_queue
from django_activejob.adapters.choice import check_queues
from django_activejob.core.job import ApplicationJob

# Of the Redis transport, and of the AMQP one.
_TIMEOUTS = ("socket_timeout", "socket_connect_timeout", "read_timeout", "write_timeout")


def project_app() -> celery.Celery:
    """The first one made is the default. Any later one, for another service, becomes current."""
    for app in (_state.default_app, _state.get_current_app()):
        if app and (app.conf.broker_url or app.conf.broker_write_url):
            return app
    raise ImproperlyConfigured(
        "The celery adapter found no Celery app with a broker_url. Define one, and import it "
        "in the __init__.py of the project's package, so that it loads when Django does."
    )


def impatient(connection: Connection, seconds: float) -> Connection:
    """A copy that tries each of the broker's URLs once, and waits so long for any answer."""
    options: dict[str, Any] = {
        "confirm_publish": True,  # Or a send to RabbitMQ would succeed with no answer at all.
        **connection.transport_options,
        **dict.fromkeys(_TIMEOUTS, seconds),
        "max_retries": len(connection.alt[1:]),
    }
    return connection.clone(transport_options=options)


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
