"""How many jobs are due in each queue, and since when."""
from collections import defaultdict
from datetime import datetime
from typing import Iterable, Iterator, NamedTuple, Sequence

from django.db.models import F, QuerySet

from django_activejob.adapters.database.queue_heads import queues_with_free_rows
from django_activejob.adapters.database.recovery import IS_SUSPECT
from django_activejob.adapters.database.statements import depths_for
from django_activejob.adapters.monitoring.backlogs import QueueDepth
from django_activejob.adapters.sending.due_rows import is_due
from django_activejob.batching import MOST_PARAMETERS, chunks
from django_activejob.core import clock
from django_activejob.core.queues import QueuePattern, with_prefix
from django_activejob.models import Instruction, JobRecord, State, WorkerRecord
from django_activejob.models.base import job_connection
from django_activejob.models.bounded_reads import NO_LIMIT, Reach, as_utc, fetch, read_window
from django_activejob.operations.brokers import SENT_ROWS, Brokers
from django_activejob.operations.counting import any_is_cut, counted_as, cut_at, rows_in, total_of
from django_activejob.operations.pausing import pauses, queues_of_classes

LEAST_COUNTED = 100
# With no time limit, since a queue that was left out would pass for empty.
_OVERDUE_ROWS = [(10_000, NO_LIMIT)]
_BY_QUEUE = "SELECT queue_name, COUNT(*), MIN(due) FROM {} GROUP BY queue_name"


class Queue(NamedTuple):
    name: str
    queued: int  # The jobs that are due, wherever they wait.
    oldest_due_at: datetime | None
    is_known: bool  # False if its broker is down, so that only its rows are counted.
    is_served: bool
    pause: Instruction | None

    @property
    def seconds_waited(self) -> float:
        oldest = self.oldest_due_at
        return max((clock.now() - oldest).total_seconds(), 0) if oldest else 0


def all_queues(brokers: Brokers, workers: Sequence[WorkerRecord], most: int) -> list[Queue]:
    """Those with due jobs, the paused, and those that classes name. They share ``most``."""
    paused = pauses()
    parts: dict[str, list[QueueDepth]] = defaultdict(list)
    for depth in (*brokers.depths, *_free_rows(most), *_other_due_rows()):
        parts[depth.name].append(depth)
    names = {*parts, *queues_of_classes()}
    names |= paused.keys() - set(map(with_prefix, names))
    patterns = [QueuePattern(text) for each in workers for text in each.queues.split(",") if text]
    expects_others = any(not each.queues for each in workers)  # It only dispatches.

    def is_served(name: str) -> bool:
        others = [each.has_other_consumers for each in parts[name]]
        has_others = True in others or None in others and expects_others
        return has_others or any(each.matches_a_brokers_own(name) for each in patterns)

    return [
        Queue(
            name,
            total_of(each.queued for each in parts[name]),
            min(filter(None, (each.oldest_due_at for each in parts[name])), default=None),
            name not in brokers.unknown_queues,
            is_served(name),
            paused.get(with_prefix(name)),
        )
        for name in sorted(names)
    ]


def _free_rows(most: int) -> Iterable[QueueDepth]:
    """What the short queues leave of their shares goes to the long ones."""
    depths = {each.name: each for each in _count(queues_with_free_rows(), most)}
    long = [name for name, each in depths.items() if any_is_cut(each.queued)]
    if len(long) * 2 <= len(depths):
        depths.update((each.name, each) for each in _count(long, most))
    return depths.values()


def _count(names: list[str], most: int) -> Iterator[QueueDepth]:
    share = max(most // max(len(names), 1), LEAST_COUNTED)
    for batch in chunks(names, MOST_PARAMETERS // 4):
        statement = depths_for(job_connection().vendor, len(batch), share + 1)
        for name, count, *times in fetch(statement, [name for name in batch for _ in range(4)]):
            oldest = min(filter(None, map(as_utc, times)), default=None)
            yield QueueDepth(name, cut_at(share, count), oldest)


def _other_due_rows() -> Iterator[QueueDepth]:
    lists: list[tuple[QuerySet, Reach]] = [
        (rows_in(State.QUEUED).filter(worker__lte=JobRecord.ELSEWHERE), SENT_ROWS),
        (rows_in(State.SCHEDULED).filter(is_due()), _OVERDUE_ROWS),
        (rows_in(State.RETRYING).filter(is_due()), _OVERDUE_ROWS),
        (rows_in(State.RETRYING).filter(IS_SUSPECT), _OVERDUE_ROWS),
    ]
    for rows, reach in lists:
        columns = rows.annotate(due=F("scheduled_at")).values_list("queue_name", "due")
        window = read_window(columns, _BY_QUEUE, reach)
        for name, count, oldest in window.results:
            yield QueueDepth(name, counted_as(count, window.is_complete), as_utc(oldest))
