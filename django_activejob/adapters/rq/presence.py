"""Show a ``runjobs`` among RQ's workers, and tell it from the others."""
import os
import socket
from typing import Any

from rq import Queue, Worker
from rq.worker import WorkerStatus
from rq.worker_registration import WORKERS_BY_QUEUE_KEY

from django_activejob.adapters.rq.classes import worker_for

_NAME_PREFIX = "runjobs."


def worker_name(supervisor_pid: int) -> str:
    return f"{_NAME_PREFIX}{socket.gethostname()}.{supervisor_pid}"


def has_rqworker(queue: str, client: Any) -> bool:
    ours = f"{Worker.redis_worker_namespace_prefix}{_NAME_PREFIX}".encode()
    keys = client.smembers(WORKERS_BY_QUEUE_KEY % queue)
    return any(client.exists(key) for key in keys if not key.startswith(ours))


class Presence:
    """For the supervisor."""

    def __init__(self) -> None:
        self._is_registered = False  # A restarted container may find its name there already.

    def beat(self, queues: list[Queue], is_busy: bool, client: Any) -> None:
        worker = _this_worker(queues, client)
        if not (self._is_registered and client.hexists(worker.key, "birth")):
            client.delete(worker.key)
            worker.register_birth()
            self._is_registered = True
        worker.set_state(WorkerStatus.BUSY if is_busy else WorkerStatus.IDLE)
        worker.heartbeat()

    def leave(self, queues: list[Queue], client: Any) -> None:
        _this_worker(queues, client).register_death()


def _this_worker(queues: list[Queue], client: Any) -> Worker:
    worker = worker_for(queues, worker_name(os.getpid()), client)
    worker.hostname, worker.pid, worker.ip_address = socket.gethostname(), os.getpid(), ""
    return worker
