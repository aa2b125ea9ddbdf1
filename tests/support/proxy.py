"""A TCP proxy in front of a test's own server, which can go silent."""
import select
import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, server):
        self._server = server
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._peers = {}
        self._sockets = []
        self._trigger = None
        self.has_swallowed = False
        self._is_silent = self._is_closed = False
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._forward)

    def databases(self):
        return self._server.databases(PORT=self.port)

    def go_silent(self):
        """Forward nothing, and close nothing."""
        with self._lock:
            self._is_silent = True

    def swallow(self, text):
        """The first connection that sends this goes silent for good, from there on."""
        self._trigger = text

    def hang_up(self):
        with self._lock:
            for each in self._sockets:
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)

    def resume(self, with_old_connections):
        with self._lock:
            if not with_old_connections:
                self._peers.clear()
            self._is_silent = False

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._is_closed = True
        self._thread.join()
        for each in [self._listener, *self._sockets]:
            each.close()

    def _forward(self):
        while not self._is_closed:
            watched = [self._listener, *([] if self._is_silent else self._peers)]
            for ready in select.select(watched, [], [], 0.02)[0]:
                with self._lock:
                    if ready is self._listener:
                        with suppress(ConnectionRefusedError):  # The test is over.
                            self._accept()
                    elif ready in self._peers and not self._is_silent:
                        self._pass_on(ready)

    def _accept(self):
        client, _ = self._listener.accept()
        upstream = socket.create_connection(("127.0.0.1", self._server.port))
        self._sockets += [client, upstream]
        self._peers.update({client: upstream, upstream: client})
        for each in (client, upstream):
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _pass_on(self, source):
        target = self._peers[source]
        with suppress(OSError):
            data = source.recv(1 << 16)
            if self._trigger and self._trigger in data:
                self._trigger, self.has_swallowed = None, True
                del self._peers[source], self._peers[target]
                return
            if data:
                return target.sendall(data)
        for each in (source, target):
            del self._peers[each]
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
