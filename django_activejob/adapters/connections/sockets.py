"""The socket under a PostgreSQL or MySQL connection, on which the drivers would wait for ever."""
import math
import os
import socket
from contextlib import contextmanager, suppress
from typing import Any, Iterator

# With the system's defaults, a host that has vanished is noticed after two hours.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 6, "TCP_USER_TIMEOUT": 60_000}


def guard(connection: Any, connect_timeout: float) -> None:
    """From now on, connecting takes only so long, and a peer that is gone is noticed."""
    open_connection = connection.get_new_connection
    seconds = max(math.ceil(connect_timeout), 2)  # libpq takes no less.

    def get_new_connection(parameters: dict[str, Any]) -> Any:
        parameters = {"connect_timeout": seconds, **parameters}
        if hasattr(connection.Database, "install_as_MySQLdb"):
            # PyMySQL's connect_timeout does not cover the wait for the server's greeting.
            driver = open_connection({**parameters, "read_timeout": parameters["connect_timeout"]})
            driver._read_timeout = parameters.get("read_timeout")
        else:
            driver = open_connection(parameters)
        if not any(name.startswith(("keepalives", "tcp_user")) for name in parameters):
            _keep_alive(driver)
        return driver

    connection.get_new_connection = get_new_connection


def sever(connection: Any) -> None:
    """Make whichever thread waits on the connection get a database error."""
    # Its own thread may be closing it at this moment.
    with suppress(OSError, ValueError, AttributeError, connection.Database.Error):
        with _socket_of(connection.connection) as stream:
            stream.shutdown(socket.SHUT_RDWR)


def disown(connection: Any) -> None:
    """In a fork, let go of the socket, or its session and locks could outlast the parent."""
    with suppress(OSError, ValueError, AttributeError, connection.Database.Error):
        with _socket_of(connection.connection) as stream, open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), stream.fileno(), inheritable=False)


def _keep_alive(driver: Any) -> None:
    with _socket_of(driver) as stream:
        if stream.family in (socket.AF_INET, socket.AF_INET6):
            stream.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name, value in _KEEPALIVE.items():
                if hasattr(socket, name):
                    stream.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


@contextmanager
def _socket_of(driver: Any) -> Iterator[socket.socket]:
    if not hasattr(driver, "fileno"):
        yield driver._sock  # PyMySQL's.
        return
    # The flag only keeps Python from applying a default timeout to the driver's socket.
    kind = socket.SOCK_STREAM | getattr(socket, "SOCK_NONBLOCK", 0)
    stream = socket.socket(type=kind, fileno=driver.fileno())
    try:
        yield stream
    finally:
        stream.detach()
