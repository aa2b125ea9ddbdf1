"""Where a worker process begins. It imports no model, since Django may not be set up yet."""
import signal
from typing import Any, NamedTuple

import django
from django.apps import apps

from django_activejob.worker.console import print_job_log
from django_activejob.worker.plan import Plan

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class Post(NamedTuple):
    """What a supervisor gives each process. The last two are in memory that they all share."""

    plan: Plan
    slot: int
    worker_id: int
    supervisor_pid: int
    stopping: Any
    busy: Any


def main(post: Post) -> None:
    if not apps.ready:  # The process was spawned, and not forked.
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *details: None)
        django.setup()
        print_job_log(post.plan.verbosity)
    from django_activejob.worker.process import WorkerProcess

    WorkerProcess(post).work()
