"""One thread that keeps time for all, since starting a timer costs more than a quick job does."""
import math
import os
import threading
import time
from functools import cache
from typing import Callable

from django_activejob.core.bell import Bell

Alarm = Callable[[], None]


class AlarmClock:
    """It takes no lock, which a JobTimeout raised at the wrong moment would leave held."""

    def __init__(self) -> None:
        self._alarms: dict[Alarm, float] = {}
        self._changed = Bell()
        self._wakes_at = math.inf
        threading.Thread(target=self._keep_time, name="alarm clock", daemon=True).start()

    def set(self, alarm: Alarm, at: float) -> None:
        """Call ``alarm``, on a thread of its own, once ``time.monotonic()`` has reached ``at``."""
        self._alarms[alarm] = at
        if at < self._wakes_at:
            self._changed.ring()

    def cancel(self, alarm: Alarm) -> None:
        self._alarms.pop(alarm, None)

    def _keep_time(self) -> None:
        while True:
            self._wakes_at = math.inf
            now = time.monotonic()
            wakes_at = now + 1
            for alarm, at in self._alarms.copy().items():
                if at > now:
                    wakes_at = min(wakes_at, at)
                elif self._alarms.pop(alarm, None):
                    threading.Thread(target=alarm, daemon=True).start()
            self._wakes_at = wakes_at
            self._changed.wait(wakes_at - now)


def alarm_clock() -> AlarmClock:
    return _clock_of(os.getpid())  # Its thread does not survive a fork.


@cache
def _clock_of(pid: int) -> AlarmClock:
    return AlarmClock()
