"""Show a ``runjobs`` and its work to Sidekiq's API and web UI."""
import json
import os
import socket
import time
from typing import Any, Iterable, Sequence

from django_activejob.adapters.monitoring.worker_summary import GO_QUIET, STOP, WorkerSummary
from django_activejob.adapters.redis.holding import Entry
from django_activejob.core import clock

LABEL = "django-activejob"
LASTS = 60
DAILY_COUNTS_LAST = 5 * 365 * 24 * 3600

_ORDERS = {b"TSTP": GO_QUIET, b"TERM": STOP}
_WORK_KEYS = ("{}:work", "{}:workers")  # The second is read up to Sidekiq 6.4.1.

_COUNT = f"""
for i, key in ipairs({{'stat:processed', 'stat:failed'}}) do
  redis.call('INCRBY', key, ARGV[i])
  redis.call('INCRBY', key .. ':' .. ARGV[3], ARGV[i])
  redis.call('EXPIRE', key .. ':' .. ARGV[3], {DAILY_COUNTS_LAST})
end
"""


def count(runs: int, failures: int, client: Any) -> None:
    client.eval(_COUNT, 0, runs, failures, clock.now().date().isoformat())


def work_of(entry: Entry) -> str:
    payload = entry.text.decode(errors="replace")
    return json.dumps({"queue": entry.queue, "payload": payload, "run_at": int(time.time())})


def beat(
    worker_summary: WorkerSummary, queues: Sequence[str], work: dict[str, str], client: Any
) -> str | None:
    """Returns the order that the web UI has left, if any."""
    identity = worker_summary.identity
    info = {
        "hostname": socket.gethostname(),
        "started_at": worker_summary.started_at,
        "pid": os.getpid(),
        "tag": "",
        "concurrency": worker_summary.concurrency,
        "queues": queues,
        "labels": [LABEL],
        "identity": identity,
    }
    state: dict[str, Any] = {
        "busy": worker_summary.busy,
        "beat": time.time(),
        "quiet": json.dumps(worker_summary.is_quiet),
    }
    pipeline = client.pipeline()
    pipeline.sadd("processes", identity)
    pipeline.hset(identity, mapping={"info": json.dumps(info), **state})
    pipeline.expire(identity, LASTS)
    for key in _work_keys(identity):
        pipeline.delete(key)
        if work:
            pipeline.hset(key, mapping=work).expire(key, LASTS)
    return _ORDERS.get(pipeline.rpop(f"{identity}-signals").execute()[-1])


def leave(identity: str, client: Any) -> None:
    client.pipeline().srem("processes", identity).delete(identity, *_work_keys(identity)).execute()


def _work_keys(identity: str) -> Iterable[str]:
    return (key.format(identity) for key in _WORK_KEYS)
