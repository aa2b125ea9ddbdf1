"""Write jobs as RQ does, with the payload in a field of its own."""
from itertools import chain
from typing import Any, Iterator

from rq import Queue
from rq.utils import utcformat

from django_activejob.adapters.redis.notices import announcing
from django_activejob.adapters.redis.parcels import Letters, parcels_of
from django_activejob.adapters.redis.server import Server
from django_activejob.adapters.sending.routes import Jobs, Parcel
from django_activejob.adapters.storing.receipts import as_text
from django_activejob.core import clock
from django_activejob.core.job import ApplicationJob
from django_activejob.core.privacy import Contents
from django_activejob.text import shorten

QUEUE, JOB, STARTED, FAILED = "rq:queue:", "rq:job:", "rq:wip:", "rq:failed:"
PAYLOAD = "activejob"
FUNCTION = "django_activejob.adapters.rq.perform"
# Any negative failure_ttl means for ever, and is the job's score among the failed. This marks ours.
FAILURE_TTL = -2

_PUSH = f"""{announcing("rq")}
for i = 2, #ARGV, 5 do
  local queue, id = ARGV[i], ARGV[i + 1]
  redis.call('SADD', 'rq:queues', '{QUEUE}' .. queue)
  redis.call('DEL', '{JOB}' .. id)
  redis.call('HSET', '{JOB}' .. id, 'origin', queue, 'status', 'queued', 'timeout', -1,
    'result_ttl', 0, 'failure_ttl', {FAILURE_TTL}, 'created_at', ARGV[1], 'enqueued_at', ARGV[1],
    'description', ARGV[i + 2], 'data', ARGV[i + 3], '{PAYLOAD}', ARGV[i + 4])
  announce(queue, redis.call('RPUSH', '{QUEUE}' .. queue, id), 1)
end
"""


class RQRoute:
    """To the queues that share a Redis."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.queues: dict[str, Queue] = {}

    def parcels(self, jobs: Jobs) -> Iterator[Parcel]:
        return parcels_of(jobs, self._letter_for, self._push)

    def _letter_for(self, job: ApplicationJob) -> tuple[Any, ...]:
        payload = job.serialize()
        summary = Contents(payload, type(job)).summary() if payload["arguments"] else ""
        call = f"{job.job_name}({shorten(summary, 300)})"
        # Not compressed, which RQ reads too, and which would take longer than all else here.
        data = self.queues[job.queue_name].serializer.dumps((FUNCTION, None, (call,), {}))
        return job.queue_name, job.provider_job_id, call, data, as_text(payload)

    def _push(self, letters: Letters, patience: float) -> None:
        arguments = chain.from_iterable(letters)
        self.server.run(_PUSH, utcformat(clock.now()), *arguments, patience=patience)
