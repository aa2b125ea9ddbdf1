"""Decide when a worker looks in one source of jobs: a look costs a query, and a notice nothing."""
import time
from typing import Any, Sequence

from django_activejob.adapters.fetching.protocols import SourceQueue
from django_activejob.adapters.monitoring.instructions import Paused
from django_activejob.core.queues import QueuePattern

# Notices are thinned out, and on SQLite one can come before its commit shows.
ATTENTIVE_FOR = 0.1
# Even reliable notices can be lost, as when their sender dies right after its commit.
LOOK_AT_LEAST_EVERY = 1.0
# Every idle process hears each notice. Those that come too late leave the next few to the winner.
DEAF_AFTER_A_FALSE_ALARM_FOR = 0.03


class Watch:
    def __init__(self, queue: SourceQueue, patterns: Sequence[QueuePattern]) -> None:
        self.queue, self._notices = queue, queue.notices
        self._patterns = patterns
        self._look_from = self._attentive_until = self._deaf_until = 0.0
        self._has_had_a_notice = False

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._look_from or not self._notices.are_reliable

    def make_due(self) -> None:
        self._look_from, self._attentive_until = 0, time.monotonic() + ATTENTIVE_FOR

    @property
    def check_in(self) -> float:
        """How soon to ask ``has_news`` again, even if the socket is silent."""
        return DEAF_AFTER_A_FALSE_ALARM_FOR if self._is_deaf else self._notices.check_every

    def fetch(self, pattern: QueuePattern, limit: int, paused: Paused) -> Sequence[Any]:
        self._notices.listen()
        if claims := self.queue.fetch(pattern, limit, paused):
            self._has_had_a_notice = False
            self.make_due()
        return claims

    def note_none(self, looked_at: float) -> None:
        if self._has_had_a_notice:
            self._has_had_a_notice = False
            self._deaf_until = looked_at + DEAF_AFTER_A_FALSE_ALARM_FOR
        if looked_at > self._attentive_until:
            self._look_from = looked_at + LOOK_AT_LEAST_EVERY

    def socket(self) -> Any:
        return None if self._is_deaf else self._notices.socket()

    def has_news(self) -> bool:
        if self._is_deaf or not self._notices.have_come(self._patterns):
            return False
        self._has_had_a_notice = True
        self.make_due()
        return True

    @property
    def _is_deaf(self) -> bool:
        return time.monotonic() < self._deaf_until
