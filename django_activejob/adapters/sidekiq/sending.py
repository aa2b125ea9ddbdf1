"""Push jobs as a Sidekiq client does."""
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import Any, Iterator

import redis
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver

from django_activejob import conf
from django_activejob.adapters.redis.notices import announcing
from django_activejob.adapters.redis.parcels import Letters, parcels_of
from django_activejob.adapters.redis.server import Server, has_a_stray_password
from django_activejob.adapters.sending.routes import Jobs, Parcel, is_early
from django_activejob.adapters.sidekiq import envelope
from django_activejob.core.job import ApplicationJob

# Each run of jobs that are alike is a queue, a use, a time, a count and so many entries.
_PUSH = f"""{announcing("sidekiq")}
local i = 2
while i <= #ARGV do
  local queue, use, due, count = ARGV[i], ARGV[i + 1], ARGV[i + 2], tonumber(ARGV[i + 3])
  if use ~= '' then redis.call('SADD', ARGV[1], use) end
  i = i + 4 + count
  if due ~= '' then
    for j = i - count, i - 1 do redis.call('ZADD', 'schedule', due, ARGV[j]) end
  else
    redis.call('SADD', 'queues', queue)
    announce(queue, redis.call('LPUSH', 'queue:' .. queue, unpack(ARGV, i - count, i - 1)), count)
  end
end
"""


def uses_key() -> str:
    """A set that says which classes were enqueued to which queues, so that workers serve those."""
    return f"activejob:uses:{conf.get('QUEUE_NAME_PREFIX')}"


class SidekiqRoute:
    def __init__(self, server: Server) -> None:
        self.server = server

    def parcels(self, jobs: Jobs) -> Iterator[Parcel]:
        return parcels_of(jobs, _letter_for, self._push)

    def _push(self, letters: Letters, patience: float) -> None:
        arguments: list[Any] = [uses_key()]
        for address, run in groupby(letters, itemgetter(0)):
            entries = [entry for _, entry in run]
            arguments += (*address, len(entries), *entries)
        self.server.run(_PUSH, *arguments, patience=patience)


def _letter_for(job: ApplicationJob) -> tuple[tuple[str, str, Any], bytes]:
    due = job.scheduled_at.timestamp() if job.scheduled_at and is_early(job) else ""
    use = f"{job.queue_name}\n{job.job_name}\n{type(job).__module__}"
    use = use if hasattr(job, "perform") else ""
    return (job.queue_name, use, due), envelope.write(job, is_due=not due)


def route() -> SidekiqRoute:
    if (found := _route()) is None:  # Not from the library's error, which may quote the password.
        raise ImproperlyConfigured(
            "ACTIVEJOB['REDIS_URL'] must be a URL such as 'redis://:password@host:6379/0'. "
            "Percent-encode any of @ / ? # in the password."
        )
    return found


@cache
def _route() -> SidekiqRoute | None:
    scheme, separator, rest = conf.get("REDIS_URL").partition("://")
    if has_a_stray_password(conf.get("REDIS_URL")):
        return None
    try:
        client = redis.Redis.from_url(scheme.lower() + separator + rest)
        client.connection_pool.make_connection()  # Only to try its options.
    except (ValueError, TypeError):
        return None
    return SidekiqRoute(Server(client))


@receiver(setting_changed)
def _forget_route(**kwargs: Any) -> None:
    _route.cache_clear()
