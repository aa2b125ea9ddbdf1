"""One worker process: a clerk, and a runner for each thread."""
import logging
import os
import signal
import threading
import time
from contextlib import suppress
from typing import Any

from django import db

from django_activejob.adapters.connections import ThreadConnections
from django_activejob.adapters.database.queue import DatabaseQueue
from django_activejob.core.events import logger
from django_activejob.core.queues import QueuePattern
from django_activejob.worker.clerk import Clerk
from django_activejob.worker.launch import Post


class WorkerProcess:
    def __init__(self, post: Post) -> None:
        self._post = post
        self._was_signalled = False
        patterns = [QueuePattern(text) for text in post.plan.queues]
        self._queue = DatabaseQueue(patterns, post.worker_id)
        self._clerk = Clerk(self._queue, post.plan.threads, shift=self)

    def work(self) -> None:
        self._stop_on_signals()
        targets = [self._clerk.work, *[self._run_jobs] * (self._post.plan.threads - 1)]
        threads = [threading.Thread(target=self._carry_out, args=[each]) for each in targets]
        for thread in threads:
            thread.start()
        # A runner gets the main thread, since only there can a timeout end a blocking call.
        self._carry_out(self._run_jobs)
        for thread in threads:
            thread.join()
        logging.shutdown()  # A forked process skips what is registered to run at exit.

    def is_stopping(self) -> bool:
        is_orphan = os.getppid() != self._post.supervisor_pid
        return self._was_signalled or self._post.stopping.value or is_orphan

    def report(self, is_busy: bool) -> None:
        self._post.busy[self._post.slot] = is_busy

    def ends_when_idle(self) -> bool:
        """A burst goes on while a sibling is at work, since its job may enqueue more."""
        return self._post.plan.burst and not any(self._post.busy)

    def _run_jobs(self) -> None:
        connections = ThreadConnections()
        while (claim := self._clerk.next_claim()) is not None:
            began = time.perf_counter()
            result = self._queue.run(claim, connections)
            self._clerk.hand_in(claim, result, time.perf_counter() - began)

    def _carry_out(self, duty: Any) -> None:
        try:
            duty()
        except BaseException:
            # A process that lacks a thread would look alive while its jobs stood still.
            try:
                logger.exception("A worker process has to stop.")
            finally:
                os._exit(1)
        with suppress(db.Error):
            db.connections.close_all()

    def _stop_on_signals(self) -> None:
        def stop(*details: object) -> None:
            self._was_signalled = True

        signal.signal(signal.SIGTERM, stop)
        # Ctrl-C is for the supervisor. What a job starts inherits this, and can run to its end.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if hasattr(os, "register_at_fork"):  # Or a job could not terminate what it forks.
            os.register_at_fork(
                after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL)
            )
