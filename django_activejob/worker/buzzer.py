"""A bell that a thread can wait for along with sockets."""
import selectors
import socket
from typing import Any, Iterable

# With no limit on a descriptor's number, and nothing to set up in the kernel.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Buzzer:
    def __init__(self) -> None:
        self._button, self._speaker = socket.socketpair()
        self._speaker.setblocking(False)
        self._has_rung = False

    def ring(self) -> None:
        if not self._has_rung:
            self._has_rung = True
            self._button.send(b"!")

    def wait(self, seconds: float, sockets: Iterable[Any]) -> bool:
        """Until it rings or one of them has data. Returns whether it has rung since last time."""
        if not self._has_rung:
            selector = _Selector()
            for each in (self._speaker, *sockets):
                selector.register(each, selectors.EVENT_READ)
            if not selector.select(seconds):
                return False
        has_rung, self._has_rung = self._has_rung, False
        try:
            return bool(self._speaker.recv(4096))
        except BlockingIOError:
            return has_rung
