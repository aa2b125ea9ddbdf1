"""Close the gaps through which a Celery worker on Redis drops or strands a message.

Kombu pops a message, and only then notes in Redis that it is unacknowledged.
"""
import time
from contextlib import suppress
from functools import wraps
from typing import Any, Callable

import redis
from celery import Celery, bootsteps
from kombu.transport import redis as transport

_OUTAGES = (redis.ConnectionError, redis.TimeoutError)
TRY_EVERY = 0.25
LAST_POP_MAY_TAKE = 3


def mend(app: Celery) -> None:
    """For the worker that is starting in this process."""
    transport.Channel.QoS = _PatientQoS
    app.steps["consumer"].add(_ReturnTheLastPop)


def _patiently(step: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(step)
    def until_redis_answers(*args: Any, **kwargs: Any) -> Any:
        while True:
            with suppress(*_OUTAGES):
                return step(*args, **kwargs)
            time.sleep(TRY_EVERY)

    return until_redis_answers


class _PatientQoS(transport.QoS):
    """Giving up would lose a message, repeat it, or hide it until the visibility timeout."""

    append = _patiently(transport.QoS.append)
    ack = _patiently(transport.QoS.ack)
    reject = _patiently(transport.QoS.reject)
    restore_unacked = _patiently(transport.QoS.restore_unacked)


class _ReturnTheLastPop(bootsteps.StartStopStep):
    """A worker that stops leaves a pop waiting for up to a second, and never reads its answer."""

    requires = ("celery.worker.consumer.tasks:Tasks",)

    def stop(self, consumer: Any) -> None:
        channel = consumer.task_consumer and consumer.task_consumer.channel
        if connection := getattr(channel, "_in_poll", None):
            channel._in_poll = None
            with suppress(*_OUTAGES):
                if connection.can_read(LAST_POP_MAY_TAKE):
                    if popped := channel.client.parse_response(connection, "BRPOP"):
                        _push_back(channel, *popped)


@_patiently
def _push_back(channel: Any, key: bytes, message: bytes) -> None:
    with channel.conn_or_acquire() as client:
        client.rpush(key.decode(), message)
