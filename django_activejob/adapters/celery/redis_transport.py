"""Close the gaps through which a Celery worker on Redis drops or strands a message.

Kombu pops a message, and only then notes in Redis that it is unacknowledged. A restart of Redis, or
a stop or a kill of the worker, can come in between.
"""
import time
import uuid
from contextlib import suppress
from functools import partial, wraps
from queue import Empty
from typing import Any, Callable

import redis
from celery import Celery, bootsteps
from kombu.transport import redis as transport

_OUTAGES = (redis.ConnectionError, redis.TimeoutError)
TRY_EVERY = 0.25
LAST_POP_MAY_TAKE = 3

# It answers as BRPOP does, and notes the message as kombu is about to. A script cannot block.
_POP = """
local unacked, index, receipt, number, now = unpack(ARGV, 1, 5)
local function note(text)
  local properties = cjson.decode(text).properties
  local tag, to = properties.delivery_tag, properties.delivery_info
  local parts = {text, cjson.encode(to.exchange), cjson.encode(to.routing_key)}
  redis.call('HSET', unacked, tag, '[' .. table.concat(parts, ',') .. ']')
  redis.call('ZADD', index, now, tag)
  redis.call('HSET', receipt, number, tag)
  redis.call('EXPIRE', receipt, 24 * 3600)
end
redis.call('DEL', receipt)
for i = 6, #ARGV do
  local text = redis.call('RPOP', ARGV[i])
  if text then
    pcall(note, text)
    return {ARGV[i], text}
  end
end
"""
# Nothing comes, so a read answers as an empty queue does, and wakes the worker for its next pop.
_SILENT_STREAM = "activejob:celery:nothing"
# In milliseconds. It is short after a message, whose job may be about to let another go.
SHORTEST_PAUSE, LONGEST_PAUSE = 2, 50


def mend(app: Celery) -> None:
    """For the worker that is starting in this process."""
    transport.Channel.QoS = _PatientQoS
    app.steps["consumer"].add(_SafePops)


def _patiently(step: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(step)
    def until_redis_answers(*args: Any, **kwargs: Any) -> Any:
        while True:
            with suppress(*_OUTAGES):
                return step(*args, **kwargs)
            time.sleep(TRY_EVERY)

    return until_redis_answers


class _PatientQoS(transport.QoS):
    """Giving up would repeat a message, or hide it until the visibility timeout."""

    append = _patiently(transport.QoS.append)
    ack = _patiently(transport.QoS.ack)
    reject = _patiently(transport.QoS.reject)
    restore_unacked = _patiently(transport.QoS.restore_unacked)


class _SafePops(bootsteps.StartStopStep):
    """It is stopped and started again around each loss of the connection."""

    requires = ("celery.worker.consumer.tasks:Tasks",)

    def __init__(self, consumer: Any, **kwargs: Any) -> None:
        self._receipt = f"activejob:celery:last-pop:{uuid.uuid4().hex}"
        self._pops, self._pause = 0, LONGEST_PAUSE
        self._is_unanswered = self._should_pause = False

    def start(self, consumer: Any) -> None:
        channel = consumer.task_consumer.channel
        if channel.ack_emulation:
            self._restore_the_unanswered(channel)
            channel._brpop_start = partial(self._ask, channel)
            channel.handlers["BRPOP"] = partial(self._read, channel)

    def stop(self, consumer: Any) -> None:
        channel = consumer.task_consumer and consumer.task_consumer.channel
        if self._is_unanswered and channel and channel.connection and channel._in_poll:
            with suppress(*_OUTAGES):
                channel._in_poll.can_read(LAST_POP_MAY_TAKE)  # By then Redis has run it.
                self._restore_the_unanswered(channel)

    def _ask(self, channel: Any) -> None:
        channel._in_poll = connection = channel.client.connection
        if self._should_pause:
            connection.send_command("XREAD", "BLOCK", self._pause, "STREAMS", _SILENT_STREAM, "$")
            self._pause = min(self._pause * 2, LONGEST_PAUSE)
            return
        queues = channel._queue_cycle.consume(len(channel.active_queues))
        lists = [channel._q_for_pri(name, n) for n in channel.priority_steps for name in queues]
        keys = [channel.unacked_key, channel.unacked_index_key, self._receipt, *lists]
        keys = [channel.global_keyprefix + key for key in keys]
        self._pops, self._is_unanswered = self._pops + 1, True
        connection.send_command("EVAL", _POP, 0, *keys[:3], self._pops, time.time(), *keys[3:])

    def _read(self, channel: Any) -> None:
        try:
            channel._brpop_read()
        except Empty:
            self._is_unanswered, self._should_pause = False, not self._should_pause
            raise
        self._is_unanswered, self._pause = False, SHORTEST_PAUSE

    def _restore_the_unanswered(self, channel: Any) -> None:
        if self._is_unanswered:
            with channel.conn_or_acquire() as client:
                if tag := client.hget(self._receipt, self._pops):
                    channel.qos.restore_by_tag(tag.decode(), client)
            self._is_unanswered = False
