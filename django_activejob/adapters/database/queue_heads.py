"""Which queues have rows, and how urgent the first of each is."""
import heapq
import math
import time
from typing import Any, Collection, Iterator, NamedTuple

from django_activejob.adapters.database.statements import Statements, statements
from django_activejob.core.queues import PRIORITIES, QueuePattern, is_among
from django_activejob.models.base import job_connection

# A survey reads each queue, and each dead row that vacuum has had to leave. Once that is slow, it
# gets only a share of the time, and claims in between go on from what it found.
SLOW_SURVEY = 0.003
TRUSTED_PER_SECOND_OF_SURVEYING, TRUSTED_FOR_AT_MOST = 10, 0.5


class Head(NamedTuple):
    """A queue's first job is here, or further on."""

    priority: int
    due: str
    queue_name: str


class Heads:
    """Of the queues that one pattern matches, but for the paused."""

    def __init__(self, pattern: QueuePattern, paused: Collection[str]) -> None:
        self._pattern, self._paused = pattern, paused
        self._heap: list[Head] = []
        self._trusted_until, self._last_took = 0.0, math.inf
        # A queue that has run out of jobs up to this priority has left the heap, and may have more.
        self._complete_up_to = PRIORITIES[-1]

    @property
    def first_priority(self) -> int | None:
        """None if it takes a survey to say."""
        is_known = self._heap and self._heap[0].priority <= self._complete_up_to
        return self._heap[0].priority if is_known else None

    @property
    def are_stale(self) -> bool:
        return time.monotonic() >= self._trusted_until

    def survey(self, cursor: Any, sql: Statements) -> None:
        """It only reads, so an idle worker takes no lock."""
        began = time.monotonic()
        found = _heads(cursor, sql, self._pattern)
        self._heap = sorted(head for head in found if self._serves(head.queue_name))
        self._complete_up_to, now = PRIORITIES[-1], time.monotonic()
        # The quicker of two, since one may only have waited for the GIL.
        took, self._last_took = min(now - began, self._last_took), now - began
        trust = min(took * TRUSTED_PER_SECOND_OF_SURVEYING, TRUSTED_FOR_AT_MOST)
        self._trusted_until = now + trust if took > SLOW_SURVEY else 0

    def pop(self) -> tuple[Head, int]:
        """With the last priority that may be taken there, before another queue is more urgent."""
        head = heapq.heappop(self._heap)
        return head, min([self._complete_up_to, *(each.priority for each in self._heap[:1])])

    def go_on_from(self, head: Head) -> None:
        heapq.heappush(self._heap, head)

    def note_emptied(self, up_to: int) -> None:
        self._complete_up_to = up_to

    def pass_over_the_emptied(self) -> None:
        self._complete_up_to = PRIORITIES[-1]

    def forget(self) -> None:
        self._heap = []

    def _serves(self, queue: str) -> bool:
        return self._pattern.matches(queue) and not is_among(queue, self._paused)


def queues_with_free_rows() -> list[str]:
    with job_connection().cursor() as cursor:
        return [head.queue_name for head in _heads(cursor, statements(), QueuePattern("*"))]


def _heads(cursor: Any, sql: Statements, pattern: QueuePattern) -> Iterator[Head]:
    """Hop from each queue to the next."""
    statement, name = sql.heads_from if pattern.has_wildcard else sql.head_of, pattern.prefix
    while True:
        cursor.execute(statement, [name])
        heads = list(map(Head._make, cursor.fetchall()))
        yield from heads
        if not (heads and pattern.has_wildcard and sql.head_after):
            return
        statement, name = sql.head_after, heads[0].queue_name
        if not name.startswith(pattern.prefix):
            return
