"""Where a worker process begins. It imports no model, since Django may not be set up yet."""
import signal
from typing import Any, NamedTuple

import django
from django.apps import apps

from django_activejob.worker.logs import print_job_log
from django_activejob.worker.options import Options
from django_activejob.worker.shared_memory import SharedState

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class Assignment(NamedTuple):
    """What a supervisor gives each process."""

    options: Options
    worker_id: int
    supervisor_pid: int
    is_extra: bool  # It runs only suspects, for a runjobs whose other processes have threads.
    shared: SharedState
    slots: Any  # One for each runner.
    # For a broker's own worker: its queues, and a pipe that brings more.
    consumed_queues: frozenset[str] = frozenset()
    more_queues: Any = None


def main(assignment: Assignment) -> None:
    def stop(*signal_details: object) -> None:
        assignment.shared.is_stopping = True

    signal.signal(signal.SIGTERM, stop)
    # Ctrl-C is for the supervisor. What a job starts inherits this, and can run to its end.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if not apps.ready:  # A spawned process may not have been set up.
        django.setup()
    print_job_log(assignment.options.verbosity)
    from django_activejob.worker.process import asgiref_thread
    from django_activejob.worker.process.consumer_process import ConsumerProcess
    from django_activejob.worker.process.worker_process import WorkerProcess

    asgiref_thread.renew_here_and_in_forks()
    if assignment.consumed_queues:
        ConsumerProcess(assignment).work()
    else:
        WorkerProcess(assignment).work()
