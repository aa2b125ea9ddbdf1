"""The project's ``RQ_QUEUES``: which Redis each queue is in."""
from functools import cache
from typing import Any, Iterator, Mapping, Sequence

from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver
from django_rq.queues import get_queue_class, get_redis_connection

from django_activejob.adapters.choice import check_queues, queues_named_by
from django_activejob.adapters.redis.server import Server, has_a_stray_password
from django_activejob.adapters.rq.classes import job_class
from django_activejob.adapters.rq.sending import JOB, QUEUE, RQRoute
from django_activejob.core.job import ApplicationJob
from django_activejob.errors import EnqueueError
from django_activejob.text import did_you_mean, quoted

_NOT_OF_THE_CONNECTION = {"ASYNC", "DEFAULT_TIMEOUT", "DEFAULT_RESULT_TTL", "QUEUE_CLASS"}


def all_routes() -> list[RQRoute]:
    return list(dict.fromkeys(_routes().values()))


def route_to(queue: str, job_name: str) -> RQRoute:
    routes = _routes()
    if queue not in routes:
        raise EnqueueError(
            f"{job_name} is for the queue {quoted(queue)}, which is not in RQ_QUEUES."
            f"{did_you_mean(queue, routes)} Add it there, or use one of: {', '.join(routes)}."
        )
    return routes[queue]


def check(classes: Sequence[type[ApplicationJob]]) -> Iterator[checks.CheckMessage]:
    used = set(_routes()) & {name for cls in classes for name in queues_named_by(cls)}
    yield from check_queues(classes, route_to)
    if eager := sorted(name for name in used if not _rq_queues()[name].get("ASYNC", True)):
        yield checks.Warning(
            f"RQ_QUEUES has ASYNC off for {', '.join(eager)}, but jobs there wait for a worker.",
            hint="To run them at the call, set QUEUE_ADAPTER to 'inline'.",
            id="activejob.W004",
        )


def _rq_queues() -> Mapping[str, Mapping[str, Any]]:
    queues = getattr(settings, "RQ_QUEUES", None)
    if not (queues and isinstance(queues, Mapping)):
        raise ImproperlyConfigured(
            "The rq adapter needs RQ_QUEUES, such as {'default': {'URL': 'redis://localhost'}}."
        )
    return queues


@cache
def _routes() -> dict[str, RQRoute]:
    by_connection: dict[str, RQRoute] = {}
    routes: dict[str, RQRoute] = {}
    for name in _rq_queues():
        if problem := _add(name, by_connection, routes):
            raise ImproperlyConfigured(f"RQ_QUEUES[{name!r}] {problem}")
    return routes


def _add(name: str, by_connection: dict[str, RQRoute], routes: dict[str, RQRoute]) -> str | None:
    """Returns what is wrong. The library's error, or this frame, could show the password."""
    try:
        if not isinstance(config := _rq_queues()[name], Mapping):
            return "must be a dict, such as {'URL': 'redis://localhost:6379/0'}."
        place = repr({key: config[key] for key in sorted(config.keys() - _NOT_OF_THE_CONNECTION)})
        if place not in by_connection:
            if has_a_stray_password(config.get("URL", "")):
                raise ValueError
            by_connection[place] = RQRoute(Server(get_redis_connection(config)))
        route = routes[name] = by_connection[place]
        queue = get_queue_class(config)(
            name, connection=route.server.unhurried, job_class=job_class()
        )
    except KeyError as error:
        return f"lacks the key {error}. Give it 'URL', or 'HOST', 'PORT' and 'DB', in capitals."
    except Exception as error:
        return (
            f"gives django-rq a {type(error).__name__}. Check its keys and values: percent-encode "
            "any of @ / ? # in a URL's password, and give USE_REDIS_CACHE a django-redis alias."
        )
    route.queues[name] = queue
    if (queue.key, queue.job_class.redis_job_namespace_prefix) != (QUEUE + name, JOB):
        return "has a queue or job class with its own key prefix. Use RQ's prefixes."
    return None


@receiver(setting_changed)
def _forget_routes(**kwargs: Any) -> None:
    _routes.cache_clear()
