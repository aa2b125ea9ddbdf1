"""Hear from a sender that a queue, which was empty, has a job."""
import time
from typing import Any, Sequence

from redis import RedisError

from django_activejob.adapters.fetching.protocols import Notices
from django_activejob.adapters.redis.server import Server
from django_activejob.core.queues import QueuePattern

SUBSCRIBE_EVERY = 5


def announcing(broker: str) -> str:
    """Lua for ``announce(queue, length, pushed)``, to call with what a push has returned."""
    return f"""
local function announce(queue, length, pushed)
  if length == pushed then redis.pcall('PUBLISH', '{_channel_of(broker)}', queue) end
end"""


def _channel_of(broker: str) -> str:
    return f"activejob:{broker}:notices"


class RedisNotices(Notices):
    """They are not reliable, since Rails and RQ send none, and a user may be denied them."""

    def __init__(self, server: Server, broker: str) -> None:
        self._server, self._channel = server, _channel_of(broker)
        self._subscription: Any = None
        self._subscribe_from = 0.0

    def listen(self) -> None:
        if self._subscription is None and time.monotonic() >= self._subscribe_from:
            self._subscribe_from = time.monotonic() + SUBSCRIBE_EVERY
            self._subscription = self._server.ask(self._subscribe)

    def socket(self) -> Any:
        return self._subscription and self._subscription._sock

    def have_come(self, patterns: Sequence[QueuePattern]) -> bool:
        queues = set()
        try:
            while self._subscription and self._subscription.can_read():
                kind, _, queue = self._subscription.read_response()
                if kind == b"message":
                    queues.add(queue.decode(errors="replace"))
        except RedisError:
            self._subscription.disconnect()
            self._subscription = None
        return any(each.matches_a_brokers_own(name) for name in queues for each in patterns)

    def _subscribe(self, client: Any) -> Any:
        pool = client.connection_pool
        connection = pool.connection_class(**pool.connection_kwargs)  # It never goes back.
        connection.send_command("SUBSCRIBE", self._channel)
        return connection
