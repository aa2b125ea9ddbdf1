"""Write that this supervisor's processes are alive, and then renew their leases."""
import socket
import time
from typing import Callable, Sequence

from django.db.models import Case, F, When

from django_activejob.models import WorkerRecord
from django_activejob.models.worker_record import DatabaseClock
from django_activejob.worker.options import Options
from django_activejob.worker.periods import Periods
from django_activejob.worker.supervisor.child import Child


class Heartbeat:
    def __init__(self, options: Options, children: Callable[[], Sequence[Child]]) -> None:
        self._options, self._children = options, children
        self._periods = Periods()
        self._confirmed_at = time.monotonic()  # When the last beat that got through began.
        self._may_judge_from = 0.0

    @property
    def is_late(self) -> bool:
        return time.monotonic() - self._confirmed_at > self._periods.outage

    def has_got_through_since(self, moment: float) -> bool:
        """Whether others, too, could have sent a beat after then, had they been alive."""
        return not self.is_late and self._confirmed_at >= max(moment, self._may_judge_from)

    def beat(self) -> bool:
        """Returns true if it took so long that the next is due."""
        began = time.monotonic()
        children = [child for child in self._children() if not child.is_lost]
        self._write(children)
        for child in children:
            if not child.is_lost:
                child.shared.lease_until = began + self._periods.lease
        if self.is_late:  # What kept this supervisor from the database may have kept all from it.
            waiting = self._periods.lost_after + self._periods.reconnecting
            self._may_judge_from = time.monotonic() + waiting
        self._confirmed_at = began
        return time.monotonic() - began > self._periods.beat

    def _write(self, children: Sequence[Child]) -> None:
        for child in children:
            if not child.is_registered:
                self._register(child)
        own = WorkerRecord.objects.filter(pk__in=[child.worker_id for child in children])
        fetching = [child.worker_id for child in children if self._is_fetching(child)]
        is_fetching = Case(When(pk__in=fetching, then=True), default=False)
        sizes = (When(pk=each.worker_id, then=mb) for each in children if (mb := each.megabytes()))
        news = {"is_fetching": is_fetching, "megabytes": Case(*sizes, default=F("megabytes"))}
        if own.update(heartbeat=DatabaseClock(), **news) < len(children):
            # Such a row is never put back, so that nothing its process does late can count.
            remaining = set(own.values_list("pk", flat=True))
            for child in children:
                if child.worker_id not in remaining:
                    child.is_lost, child.shared.lease_until = True, 0

    def _register(self, child: Child) -> None:
        record = WorkerRecord(
            pk=child.worker_id,
            hostname=socket.gethostname(),
            pid=child.process.pid,
            queues=",".join(self._options.queues),
            threads=child.threads,
            started_at=child.started_at,
            heartbeat=DatabaseClock(),
            lost_after=self._periods.lost_after,
        )
        # The answer to an earlier try may have been lost.
        WorkerRecord.objects.bulk_create([record], ignore_conflicts=True)
        child.is_registered = True

    def _is_fetching(self, child: Child) -> bool:
        shared = child.shared
        return not shared.is_stopping and time.monotonic() - shared.polled_at < self._periods.outage
