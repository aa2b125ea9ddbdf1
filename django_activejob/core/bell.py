"""Wake a thread that waits for a limited time."""
import threading
from contextlib import suppress


class Bell:
    """Not an Event, whose lock a JobTimeout could leave held. Not a SimpleQueue, which in Python
    3.10 waits for ever if its thread is held up until after the timeout."""

    def __init__(self) -> None:
        self._silence = threading.Lock()
        self._silence.acquire()

    def ring(self) -> None:
        if self._silence.locked():
            with suppress(RuntimeError):  # Another thread has just rung.
                self._silence.release()

    def wait(self, seconds: float) -> bool:
        """Whether it has rung, once or more, since the last wait ended."""
        return self._silence.acquire(timeout=seconds)
