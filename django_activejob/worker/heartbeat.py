"""Vouch for this supervisor's processes, and recover the jobs of those that nobody vouches for."""
import secrets
import socket
import time
from typing import Any

from django_activejob import conf
from django_activejob.adapters.dispatching import queue_abandoned_jobs
from django_activejob.core import clock
from django_activejob.core.events import logger
from django_activejob.models import WorkerRecord
from django_activejob.models.worker_record import DatabaseClock
from django_activejob.text import counted
from django_activejob.worker.plan import Plan

BEATS_PER_PERIOD = 6


class Heartbeat:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._lost_after = conf.get("WORKER_LOST_AFTER").total_seconds()
        self.interval = self._lost_after / BEATS_PER_PERIOD
        self._workers: dict[int, dict[str, Any]] = {}
        self._departed: list[int] = []
        self._last_beat = time.monotonic()
        # An outage may just have ended, so the others get time to beat before they are judged.
        self._may_judge_from = self._last_beat + 2 * self.interval
        self.has_suspects = False

    def enlist(self) -> int:
        """A new worker's id. Its row comes first, or its jobs would look abandoned."""
        worker_id = secrets.randbits(62) + 1
        details = {
            "hostname": socket.gethostname(),
            "queues": ",".join(self._plan.queues),
            "threads": self._plan.threads,
            "started_at": clock.now(),
        }
        WorkerRecord.objects.create(pk=worker_id, heartbeat=DatabaseClock(), **details)
        self._workers[worker_id] = details
        return worker_id

    def note_pid(self, worker_id: int, pid: int | None) -> None:
        self._workers[worker_id]["pid"] = pid
        WorkerRecord.objects.filter(pk=worker_id).update(pid=pid)

    def note_exit(self, worker_id: int) -> None:
        del self._workers[worker_id]
        self._departed.append(worker_id)

    def clear_departed(self) -> None:
        if self._departed:
            WorkerRecord.objects.filter(pk__in=self._departed).delete()
            self._recover()
            self._departed.clear()

    def beat(self) -> None:
        own = WorkerRecord.objects.filter(pk__in=list(self._workers))
        if own.update(heartbeat=DatabaseClock()) < len(self._workers):
            for worker_id, details in self._workers.items():  # Taken for lost while it was frozen.
                own.get_or_create(pk=worker_id, defaults={**details, "heartbeat": DatabaseClock()})
        now = time.monotonic()
        if now - self._last_beat > self._lost_after / 2:
            # What kept this supervisor from the database may have kept the others from it too.
            self._may_judge_from = now + self._lost_after
        self._last_beat = now
        silent = WorkerRecord.objects.exclude(WorkerRecord.is_alive())
        if now >= self._may_judge_from:
            silent.delete()
        self.has_suspects = silent.exists()
        self._recover()

    def _recover(self) -> None:
        if count := queue_abandoned_jobs():
            logger.warning("Put back %s whose worker is gone.", counted(count, "job"))
