"""Run one of our jobs inside an unchanged ``rqworker``."""
import os
import threading
import time
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from redis import RedisError
from rq import Worker, get_current_job

from django_activejob.adapters.rq.sending import PAYLOAD
from django_activejob.adapters.running import other_consumers
from django_activejob.adapters.running.consumer_monitor import consumer_monitor
from django_activejob.models.base import job_connection

# Longer than the 30 s after which a forking worker renews the mark itself.
STARTED_MARK_LASTS = 90


def perform_current_job() -> None:
    job, has_ended = get_current_job(), threading.Event()
    payload = job.connection.hget(job.key, PAYLOAD)
    threading.Thread(target=_keep_marked, args=[job, has_ended], daemon=True).start()
    is_a_work_horse = os.environ.get("RQ_JOB_ID") == job.id  # Such a process ends with its job.
    if is_a_work_horse:  # It knows of no pause until it has asked.
        other_consumers.patiently(job_connection().ensure_connection)
    try:
        other_consumers.execute(payload, other_consumers.patiently, partial(_is_stopping, job))
    finally:
        has_ended.set()
        if is_a_work_horse:
            consumer_monitor().finish()


def _is_stopping(job: Any) -> bool:
    return _has_heard_stop(job, int(time.monotonic() * 2))


@lru_cache(maxsize=1)
def _has_heard_stop(job: Any, half_second: int) -> bool:
    """A work horse gets no signal. ``half_second`` is only part of the cache's key."""
    with suppress(RedisError):
        worker = f"{Worker.redis_worker_namespace_prefix}{job.worker_name}"
        return job.connection.hexists(worker, "shutdown_requested_date")
    return False


def _keep_marked(job: Any, has_ended: threading.Event) -> None:
    """A worker that does not fork never renews it, so RQ would fail a long job as abandoned."""
    while not has_ended.wait(STARTED_MARK_LASTS / 6):
        with suppress(RedisError):
            job.started_job_registry.add(job, STARTED_MARK_LASTS, xx=True)
