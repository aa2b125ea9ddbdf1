"""Count what waits in Celery's broker. Only on Redis can a message be read and left in place."""
import base64
import itertools
import json
from contextlib import suppress
from functools import cache, partial
from typing import Any, Callable, Iterator, TypeVar

from django.core.signals import setting_changed
from django.dispatch import receiver
from kombu.exceptions import ChannelError
from kombu.transport import virtual

from django_activejob.adapters.celery import task
from django_activejob.adapters.celery.app import impatient, project_app
from django_activejob.adapters.celery.queues import known_queues, name_in
from django_activejob.adapters.monitoring.backlogs import (
    LARGEST_OPENED,
    Backlog,
    QueueDepth,
    Waiting,
)
from django_activejob.adapters.sending.circuit_breaker import CircuitBreaker
from django_activejob.adapters.sending.routes import CALLERS_PATIENCE
from django_activejob.core import deserializing, payloads
from django_activejob.errors import MalformedJob

T = TypeVar("T")

MESSAGES_PER_CONNECTION = 5


class CeleryBacklog(Backlog):
    def __init__(self) -> None:
        self._app = project_app()

    def depths(self) -> list[QueueDepth]:
        names = sorted(known_queues())
        depths = self._ask(lambda channel: [self._depth_of(name, channel) for name in names])
        return [depth for depth in depths if depth.queued]

    def queued_in(self, queue: str) -> Iterator[Waiting]:
        for first in itertools.count(0, MESSAGES_PER_CONNECTION):
            places = range(first, first + MESSAGES_PER_CONNECTION)
            if not (found := self._ask(partial(self._read, queue, places))):
                return
            yield from found

    def _depth_of(self, queue: str, channel: Any) -> QueueDepth:
        # Declaring does nothing on Redis, where a passive one would overlook a global_keyprefix.
        passive = not _is_redis(channel)
        try:
            _, count, consumers = channel.queue_declare(name_in(self._app, queue), passive=passive)
        except ChannelError:  # Nothing has been sent to it.
            return QueueDepth(queue, 0, None)
        oldest = next((each.due_at for each in self._read(queue, range(1), channel)), None)
        is_emulated = isinstance(channel, virtual.Channel)  # It always reports no consumer.
        return QueueDepth(queue, count, oldest, None if is_emulated else consumers > 0)

    def _read(self, queue: str, places: range, channel: Any) -> list[Waiting]:
        if not _is_redis(channel):
            return []
        key = channel.global_keyprefix + name_in(self._app, queue)
        texts = channel.client.lrange(key, -places.stop, -places.start - 1)
        return [_waiting(text, queue) for text in reversed(texts)]

    def _ask(self, request: Callable[[Any], T]) -> T:
        def on_a_new_connection() -> T:
            with impatient(self._app.connection_for_read(), CALLERS_PATIENCE) as connection:
                return request(connection.default_channel)

        return _breaker().call(on_a_new_connection)


@cache
def _breaker() -> CircuitBreaker:
    return CircuitBreaker("Celery's broker")


@receiver(setting_changed)
def _forget_outage(**kwargs: Any) -> None:
    _breaker.cache_clear()


def _is_redis(channel: Any) -> bool:
    return hasattr(channel, "global_keyprefix")


def _waiting(text: bytes, queue: str) -> Waiting:
    with suppress(ValueError, LookupError, TypeError, OverflowError, MalformedJob):
        message = json.loads(text) if len(text) <= LARGEST_OPENED else {}
        if message["headers"]["task"] == task.NAME:
            payload = deserializing.parse(json.loads(base64.b64decode(message["body"]))[0][0])
            # One that has a row may have waited there first, and that row has its time.
            since = None if payloads.HAS_RECORD in payload else payload.get("enqueued_at")
            return Waiting(queue, len(text), payloads.read_time(since), payload)
    return Waiting(queue, len(text))
