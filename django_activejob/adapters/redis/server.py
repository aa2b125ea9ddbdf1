"""One Redis, with a limit on every wait for it."""
import re
import time
import weakref
from copy import copy
from typing import Any, Callable, TypeVar

import redis

from django_activejob.adapters.sending.circuit_breaker import CircuitBreaker
from django_activejob.adapters.sending.routes import CALLERS_PATIENCE, WORKERS_PATIENCE
from django_activejob.core.events import logger
from django_activejob.text import in_one_line, one_line

T = TypeVar("T")

COMPLAIN_EVERY = 300
# Without these, a connection waits for ``socket_timeout`` at most, and once.
_OVERRIDDEN = ("socket_connect_timeout", "retry_on_timeout", "retry_on_error", "retry")


class Server:
    def __init__(self, client: redis.Redis) -> None:
        self.unhurried = client  # As the project has set it up.
        self._clients = {n: _with_timeout(client, n) for n in (CALLERS_PATIENCE, WORKERS_PATIENCE)}
        options = client.connection_pool.connection_kwargs
        place = getattr(client.connection_pool, "service_name", None) or options.get("path")
        place = place or f"{options.get('host', 'localhost')}:{options.get('port', 6379)}"
        self._name = one_line(f"Redis at {place}/{options.get('db') or 0}")
        passwords = [str(options["password"])] if options.get("password") else []
        self._breaker = CircuitBreaker(self._name, redis.RedisError, passwords)
        self._complain_from = 0.0

    def __str__(self) -> str:
        return self._name

    def ask(self, request: Callable[[Any], T], patience: float = WORKERS_PATIENCE) -> T:
        """Call ``request`` with a client. Raises BrokerUnavailable for any error of Redis'."""
        return self._breaker.call(request, self._clients[patience])

    def look(self, request: Callable[[Any], T]) -> T:
        """For a person who is waiting."""
        return self.ask(request, CALLERS_PATIENCE)

    def ask_in_passing(self, request: Callable[[Any], T]) -> T | None:
        """A Redis that is full refuses these, and has to be drained all the same."""

        def unless_refused(client: Any) -> T | None:
            _log_in(client)
            try:
                return request(client)
            except redis.ResponseError as error:
                if time.monotonic() >= self._complain_from:
                    self._complain_from = time.monotonic() + COMPLAIN_EVERY
                    reason = in_one_line(error).rpartition("caused error: ")[2]
                    logger.warning("%s has refused some bookkeeping: %s", self, reason)
                return None

        return self.ask(unless_refused)

    def run(self, script: str, *arguments: Any, patience: float = WORKERS_PATIENCE) -> Any:
        """The scripts are short, and sending them whole spares a second way after a restart."""
        pool = self._clients[patience].connection_pool
        return self._breaker.call(_request, pool, _packed("EVAL", script, "0", *arguments))

    def warn_if_it_evicts(self) -> None:
        """The volatile policies drop only keys that expire, which those of jobs do not."""

        def policy(client: redis.Redis) -> str:
            _log_in(client)
            try:
                return str(client.info("memory").get("maxmemory_policy"))
            except redis.ResponseError:  # This user may not ask.
                return ""

        if (name := self.ask(policy)).startswith("allkeys"):
            text = "%s can drop jobs: its maxmemory-policy is %s. Set that to noeviction."
            logger.warning(text, self, name)


def has_a_stray_password(url: str) -> bool:
    """Whether a ``/``, ``?`` or ``#`` in it would make the start of the password the port."""
    return bool(re.search(r"://[^/?#]*:[^/?#]*[/?#][^=]*@", url))


def _packed(*words: object) -> bytes:
    """A command in Redis' protocol. The client takes four times as long over each word."""
    texts = [word if type(word) is bytes else str(word).encode() for word in words]
    return b"*%d\r\n%b" % (len(texts), b"".join([b"$%d\r\n%b\r\n" % (len(t), t) for t in texts]))


def _request(pool: Any, command: bytes) -> Any:
    connection = pool.get_connection("EVAL")
    try:
        connection.send_packed_command([command])
        return connection.read_response()
    except BaseException:
        connection.disconnect()  # Or the next request could get this one's answer.
        raise
    finally:
        pool.release(connection)


def _log_in(client: redis.Redis) -> None:
    """Or a wrong password would pass for the refusal of one command, which is the same error."""
    client.connection_pool.release(client.connection_pool.get_connection("PING"))


def _with_timeout(client: redis.Redis, seconds: float) -> redis.Redis:
    """A client with a pool of its own, since the project's may be shared with a cache."""
    pool: Any = copy(client.connection_pool)
    kept = {key: value for key, value in pool.connection_kwargs.items() if key not in _OVERRIDDEN}
    pool.connection_kwargs = {**kept, "socket_timeout": seconds, "decode_responses": False}
    pool.reset()
    if manager := getattr(pool, "sentinel_manager", None):
        # Connections tell this pool of the master, and it keeps only those that go there.
        pool.connection_kwargs["connection_pool"] = weakref.proxy(pool)
        for sentinel in manager.sentinels:
            sentinel.connection_pool.connection_kwargs["socket_timeout"] = CALLERS_PATIENCE / 2
    return redis.Redis(connection_pool=pool)
