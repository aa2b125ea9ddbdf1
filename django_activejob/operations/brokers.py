"""The jobs that sit in brokers. Most of them have no row."""
from itertools import islice
from typing import Iterable, Iterator, NamedTuple

from django_activejob.adapters import BrokerAdapter, choice, get_adapter
from django_activejob.adapters.monitoring.backlogs import (
    LARGEST_OPENED,
    Backlog,
    QueueDepth,
    Waiting,
)
from django_activejob.core import registry
from django_activejob.core.payloads import HAS_RECORD
from django_activejob.core.privacy import Contents
from django_activejob.errors import BrokerUnavailable
from django_activejob.models import JobRecord, State
from django_activejob.models.bounded_reads import NO_LIMIT, read_window
from django_activejob.operations.counting import counted_as, rows_in
from django_activejob.text import shorten

MOST_SHOWN = 20
SENT_ROWS = [(100_000, NO_LIMIT)]


class Glimpse(NamedTuple):
    """With no name if it is the broker's own job, or too large to open."""

    waiting: Waiting
    job_class: str = ""
    job_id: str = ""
    arguments: str = ""

    @property
    def is_large(self) -> bool:
        return self.waiting.size > LARGEST_OPENED


class Brokers:
    """As they were when this was made."""

    def __init__(self) -> None:
        self.depths: list[QueueDepth] = []  # Less the jobs that have rows.
        self.scheduled = 0
        self.outages: list[str] = []
        self.unknown_queues: set[str] = set()  # Those in a broker that is down.
        self._backlogs: dict[Backlog, list[QueueDepth]] = {}
        for adapter in choice.brokers_in_use():
            for backlog in adapter.backlogs():
                self._look_into(backlog, adapter)
        if depths := [depth for each in self._backlogs.values() for depth in each]:
            rows = _rows_in_brokers()
            self.depths = [
                each._replace(queued=max(each.queued - rows.get(each.name, 0), 0))
                for each in depths
            ]

    @property
    def are_used(self) -> bool:
        return not all(map(choice.runs_from_rows, choice.adapters_in_use()))

    @property
    def closed_adapters(self) -> list[str]:
        """Those that hold jobs, and offer no way to count them."""
        holding = (each for each in choice.adapters_in_use() if not choice.runs_from_rows(each))
        return [type(each).__name__ for each in holding if not getattr(each, "name", "")]

    @property
    def are_known_to_be_empty(self) -> bool:
        has_jobs = any(depth.queued for each in self._backlogs.values() for depth in each)
        return not (has_jobs or self.outages or self.closed_adapters)

    def count(self, state: str, queue: str | None = None) -> int:
        if state == State.SCHEDULED:
            return counted_as(self.scheduled, not self.outages)
        if state != State.QUEUED:
            return 0
        depths = (each.queued for each in self.depths if queue in (None, each.name))
        return counted_as(sum(depths), not self.outages)

    def first(self, state: str, queue: str | None = None) -> list[Glimpse]:
        """Of those with no row. Each queue gets its share."""
        if state == State.SCHEDULED:
            lines = [backlog.scheduled() for backlog in self._backlogs]
        else:
            held = (
                (backlog, each.name) for backlog, some in self._backlogs.items() for each in some
            )
            lines = [backlog.queued_in(name) for backlog, name in held if queue in (None, name)]
        share = max(MOST_SHOWN // max(len(lines), 1), 1)
        found = (each for line in lines for each in islice(line, share))
        return list(islice(self._glimpses(found), MOST_SHOWN))

    def _glimpses(self, found: Iterable[Waiting]) -> Iterator[Glimpse]:
        try:
            for each in found:
                if each.payload is None:
                    yield Glimpse(each)
                elif HAS_RECORD not in each.payload:
                    arguments = shorten(Contents.of(each.payload).summary(), 200)
                    yield Glimpse(
                        each, each.payload["job_class"], each.payload["job_id"], arguments
                    )
                if each.size > LARGEST_OPENED:  # Even fetching many such would take long.
                    return
        except BrokerUnavailable as error:
            self.outages.append(str(error))

    def _look_into(self, backlog: Backlog, adapter: BrokerAdapter) -> None:
        try:
            depths = backlog.depths()
            self.scheduled += backlog.count_scheduled()
            self._backlogs[backlog] = depths
        except BrokerUnavailable as error:
            self.outages.append(str(error))
            classes = (
                cls for cls in registry.all_classes() if type(get_adapter(cls)) is type(adapter)
            )
            self.unknown_queues.update(name for c in classes for name in choice.queues_named_by(c))


def _rows_in_brokers() -> dict[str, int]:
    sent = rows_in(State.QUEUED).filter(worker=JobRecord.ELSEWHERE).values_list("queue_name")
    return dict(
        read_window(sent, "SELECT queue_name, COUNT(*) FROM {} GROUP BY 1", SENT_ROWS).results
    )
