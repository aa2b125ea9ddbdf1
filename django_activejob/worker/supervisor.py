"""Start the worker processes, replace those that die, and stop them cleanly."""
import multiprocessing
import os
import signal
import time
from ctypes import c_bool
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple

from django import db
from django.core.cache import close_caches

from django_activejob.core.events import logger
from django_activejob.models import sqlite
from django_activejob.models.base import job_connection
from django_activejob.worker import console, housekeeping, launch
from django_activejob.worker.heartbeat import Heartbeat
from django_activejob.worker.housekeeping import Chore
from django_activejob.worker.outages import Outage
from django_activejob.worker.plan import Plan

# A process that dies as it starts would otherwise be replaced as fast as the host can fork.
SHORTEST_LIFE = 1.0


class Child(NamedTuple):
    process: BaseProcess
    worker_id: int
    started_at: float


class Supervisor:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._heartbeat = Heartbeat(plan)
        self._chores = [
            Chore(self._heartbeat.beat, self._heartbeat.interval),
            Chore(housekeeping.dispatch, housekeeping.DISPATCH_EVERY),
            Chore(housekeeping.prune, housekeeping.PRUNE_EVERY),
        ]
        self._children: dict[int, Child] = {}
        self._vacancies = dict.fromkeys(range(plan.processes), 0.0)  # Slots, and when to fill each.
        # The thread that empties a logging queue would not survive a fork.
        self._context: Any = multiprocessing.get_context("spawn" if console.is_queued() else None)
        self._stopping = self._context.RawValue(c_bool, False)
        self._busy = self._context.RawArray(c_bool, plan.processes)
        self._kill_at = float("inf")
        self._has_said_stopping = False

    def run(self) -> None:
        previous = {number: signal.signal(number, self._stop) for number in launch.STOP_SIGNALS}
        try:
            self._supervise()
        finally:
            self._stopping.value = True
            for number, handler in previous.items():
                signal.signal(number, handler)

    def _supervise(self) -> None:
        outage = Outage()
        while True:
            self._enforce_stop()
            self._collect_exits()
            with outage:
                sqlite.wait_only_briefly(job_connection())
                self._heartbeat.clear_departed()
                for chore in self._chores:
                    chore.do_if_due()
                self._fill_vacancies()
            db.reset_queries()
            if not self._children and not self._vacancies:
                break
            next_chore = min(chore.due_at for chore in self._chores) - time.monotonic()
            sentinels = [child.process.sentinel for child in self._children.values()]
            wait(sentinels, timeout=outage.RETRY_AFTER if outage.is_on else max(next_chore, 0))
        logger.info("Stopped." if self._stopping.value else "Stopped: no job is due.")

    def _stop(self, *signal_details: object) -> None:
        """The first signal lets running jobs end. The second does not."""
        grace = 0 if self._stopping.value else self._plan.shutdown_timeout
        self._kill_at = time.monotonic() + grace
        self._stopping.value = True

    def _enforce_stop(self) -> None:
        if self._stopping.value and not self._has_said_stopping:
            self._has_said_stopping = True
            logger.info(
                "Stopping. Running jobs have %g s to end; signal again to stop at once.",
                self._plan.shutdown_timeout,
            )
        if time.monotonic() >= self._kill_at:
            for child in self._children.values():
                child.process.kill()
                child.process.join()

    def _collect_exits(self) -> None:
        for slot, child in list(self._children.items()):
            code = child.process.exitcode
            if code is None:
                continue
            del self._children[slot]
            was_busy, self._busy[slot] = self._busy[slot], False
            self._heartbeat.note_exit(child.worker_id)
            if not self._stopping.value and (code or was_busy or not self._plan.burst):
                how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
                logger.warning("Worker process %d %s. Starting another.", child.process.pid, how)
                self._vacancies[slot] = child.started_at + SHORTEST_LIFE
        if self._stopping.value:
            self._vacancies.clear()

    def _fill_vacancies(self) -> None:
        if self._plan.burst and self._heartbeat.has_suspects:
            return  # The burst would be over before their jobs came back.
        for slot, not_before in list(self._vacancies.items()):
            if time.monotonic() >= not_before:
                self._start(slot)

    def _start(self, slot: int) -> None:
        worker_id = self._heartbeat.enlist()
        post = launch.Post(self._plan, slot, worker_id, os.getpid(), self._stopping, self._busy)
        # A forked child would share these, and closing its copy would end the parent's.
        db.connections.close_all()
        close_caches()
        process = self._context.Process(target=launch.main, args=[post])
        process.start()
        self._children[slot] = Child(process, worker_id, time.monotonic())
        del self._vacancies[slot]
        self._heartbeat.note_pid(worker_id, process.pid)
