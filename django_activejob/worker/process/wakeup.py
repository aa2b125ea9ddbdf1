"""An event that a thread can wait for along with sockets."""
import selectors
import socket
from typing import Any, Iterable

# With no limit on a descriptor's number, and nothing to set up in the kernel.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Wakeup:
    def __init__(self) -> None:
        self._writer, self._reader = socket.socketpair()
        self._reader.setblocking(False)
        self._is_set = False

    def set(self) -> None:
        if not self._is_set:
            self._is_set = True
            self._writer.send(b"!")

    def wait(self, seconds: float, sockets: Iterable[Any]) -> bool:
        """Until it is set or one of them has data. Returns whether it was set, and clears it."""
        if not self._is_set:
            selector = _Selector()
            for each in (self._reader, *sockets):
                selector.register(each, selectors.EVENT_READ)
            if not selector.select(seconds):
                return False
        was_set, self._is_set = self._is_set, False
        try:
            return bool(self._reader.recv(4096))
        except BlockingIOError:
            return was_set
