"""Notice which worker processes are gone, here and elsewhere, and have their jobs put back."""
import time
from typing import NamedTuple

from django.db.models import Case, Q, QuerySet, When

from django_activejob.adapters.fetching.all_sources import Backend
from django_activejob.adapters.fetching.worker_exit import WorkerExit
from django_activejob.core.events import logger
from django_activejob.models import WorkerRecord
from django_activejob.models.locking import locked
from django_activejob.text import one_line
from django_activejob.worker.periods import Periods
from django_activejob.worker.supervisor.heartbeat import Heartbeat


class _Sighting(NamedTuple):
    heartbeat: float
    first_seen_at: float


class Recovery:
    def __init__(self, backend: Backend, heartbeat: Heartbeat) -> None:
        self.worker_exits: list[WorkerExit] = []  # The supervisor adds those of its own processes.
        self.suspects = 0  # How many jobs in our queues wait to be run alone.
        self.expects_more = True  # A worker is silent, so its jobs may be about to come back.
        self._backend = backend
        self._heartbeat = heartbeat
        self._sightings: dict[int, _Sighting] = {}
        self._check_from = 0.0

    @property
    def is_settled(self) -> bool:
        return not (self.worker_exits or self.expects_more or self.suspects)

    def check_if_due(self) -> None:
        """Less often while nothing is amiss."""
        if not self.is_settled or time.monotonic() >= self._check_from:
            self.check()
            self._check_from = time.monotonic() + Periods().recovery_check

    def check(self) -> None:
        cleared = [each for each in self.worker_exits[:] if self._backend.recover(each)]
        for each in cleared:
            _delete(each.worker)
        has_silent_workers = self._delete_dead_workers()
        known = {each.worker for each in self.worker_exits[:]}
        for worker in self._backend.missing_workers() - known:
            self._backend.recover(WorkerExit(worker, has_crashed=True))
        self.suspects = self._backend.count_suspects()
        self.expects_more = has_silent_workers
        for each in cleared:  # Last, so that nobody takes the counts above for final too soon.
            self.worker_exits.remove(each)

    def _delete_dead_workers(self) -> bool:
        """Returns whether any worker is silent.

        A worker is dead once its beat is old on the database's clock, and has stood still for two
        of its intervals in which ours got through. Neither an outage nor a clock that jumps can
        bring about both.
        """
        is_silent = Case(When(WorkerRecord.is_alive(), then=False), default=True)
        workers: QuerySet = WorkerRecord.objects.annotate(is_silent=is_silent)
        earlier, self._sightings, any_silent = self._sightings, {}, False
        for worker in workers.defer("queues"):
            sighting = earlier.get(worker.pk)
            if sighting is None or sighting.heartbeat != worker.heartbeat:
                sighting = _Sighting(worker.heartbeat, time.monotonic())
            self._sightings[worker.pk] = sighting
            if not worker.is_silent:
                continue
            any_silent = True
            if self._heartbeat.has_got_through_since(
                sighting.first_seen_at + worker.lost_after / 3
            ):
                if _delete(worker.pk, ~WorkerRecord.is_alive()):
                    logger.warning("Worker %s has stopped answering.", one_line(str(worker)))
        return any_silent


def _delete(worker: int, condition: Q = Q()) -> bool:
    with locked(WorkerRecord, [worker], Q(pk=worker) & condition) as rows:
        return rows.delete()[0] > 0
