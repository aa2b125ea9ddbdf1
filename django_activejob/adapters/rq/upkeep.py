"""The chores that keep RQ's registries moving where no ``rqworker`` does them."""
import time
from contextlib import suppress
from functools import partial
from typing import Any, Callable, Iterable

from redis.exceptions import LockError
from rq import Queue
from rq.exceptions import NoSuchJobError
from rq.registry import ScheduledJobRegistry, clean_registries
from rq.scheduler import RQScheduler
from rq.worker_registration import clean_worker_registry

from django_activejob.adapters.database import recovery
from django_activejob.adapters.rq.sending import FAILED, FAILURE_TTL, JOB, PAYLOAD
from django_activejob.adapters.storing.receipts import as_text
from django_activejob.core import deserializing, payloads, receiving
from django_activejob.core.payloads import Payload
from django_activejob.errors import MalformedJob

JOBS_PER_PASS = 200
# While it lasts no scheduler of RQ's can start, so it must not outlive a crash for long.
LOCK_LASTS = 5


def payload_in(text: bytes, queue: str) -> Payload:
    try:
        return deserializing.parse(text)
    except MalformedJob:
        fields = {"job_class": receiving.UNKNOWN_CLASS, "queue_name": queue}
        return deserializing.parse({**fields, payloads.RAW_TEXT: as_text(text[:100_000])})


def queue_scheduled_jobs(queues: Iterable[Queue], client: Any) -> bool:
    """Those of RQ's own, from ``enqueue_at`` or a ``Retry``, unless its scheduler is running."""
    pipeline, queues = client.pipeline(transaction=False), list(queues)
    for queue in queues:
        pipeline.zcount(ScheduledJobRegistry.key_template.format(queue.name), 0, int(time.time()))
    due = [queue for queue, count in zip(queues, pipeline.execute()) if count]
    key_of = RQScheduler.get_locking_key
    moves = {
        key_of(each.name): partial(_queue_due_jobs, _with_client(client, each)) for each in due
    }
    return any([_under_lock(client, key, move) for key, move in moves.items()])


def take_over_abandoned_jobs(original: Queue, client: Any) -> None:
    """When an ``rqworker`` or its work horse dies, RQ fails the job and none of our code runs."""
    queue = _with_client(client, original)
    queue.started_job_registry.cleanup()
    if client.zcount(FAILED + queue.name, FAILURE_TTL, FAILURE_TTL):
        _under_lock(client, f"activejob:rq:taking-over:{queue.name}", partial(_take_over, queue))
    if queue.acquire_cleaning_lock():
        clean_registries(queue)
        clean_worker_registry(queue)


def _take_over(queue: Queue) -> None:
    client, failed = queue.connection, FAILED + queue.name
    for job_id in client.zrangebyscore(failed, FAILURE_TTL, FAILURE_TTL, 0, JOBS_PER_PASS):
        key = JOB.encode() + job_id
        status, text = client.hmget(key, "status", PAYLOAD)
        if text is None or status == b"stopped":  # A person meant that, and can requeue it.
            client.zadd(failed, {job_id: -1}, xx=True)
            continue
        recovery.count_death_elsewhere(payload_in(text, queue.name))
        client.pipeline().zrem(failed, job_id).delete(key).execute()


def _queue_due_jobs(queue: Queue) -> None:
    client, registry = queue.connection, queue.scheduled_job_registry
    with client.pipeline() as pipeline:
        for job_id in registry.get_jobs_to_schedule(int(time.time()), JOBS_PER_PASS):
            pipeline.zrem(registry.key, job_id)
            with suppress(NoSuchJobError):  # fetch_many raises it too, if only part of one is left.
                job = queue.job_class.fetch(job_id, client, queue.serializer)
                queue.enqueue_job(job, pipeline=pipeline)
        pipeline.execute()


def _under_lock(client: Any, key: str, work: Callable[[], None]) -> bool:
    """False if someone else has the lock."""
    with suppress(LockError), client.lock(key, LOCK_LASTS, blocking_timeout=0):
        work()
        return True
    return False


def _with_client(client: Any, queue: Queue) -> Queue:
    return type(queue)(
        queue.name, connection=client, job_class=queue.job_class, serializer=queue.serializer
    )
