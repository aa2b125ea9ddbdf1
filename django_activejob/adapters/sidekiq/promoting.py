"""Move the entries that are due from Sidekiq's ``schedule`` and ``retry`` sets to their queues."""
import time
from typing import Any

from django_activejob.adapters.redis.notices import announcing
from django_activejob.adapters.redis.server import Server
from django_activejob.adapters.sidekiq import envelope
from django_activejob.batching import BYTES_PER_BATCH

ENTRIES_PER_PASS = 1000

# Bounded in bytes too, or many large ones would take longer than Redis has to answer, every time.
_DUE = f"""
local due, bytes = {{}}, 0
for rank = 0, math.min(redis.call('ZCOUNT', ARGV[1], '-inf', ARGV[2]), {ENTRIES_PER_PASS}) - 1 do
  due[rank + 1] = redis.call('ZRANGE', ARGV[1], rank, rank)[1]
  bytes = bytes + #due[rank + 1]
  if bytes > {BYTES_PER_BATCH} then break end
end
return due
"""
# Whoever removes an entry pushes it, so workers in both languages can promote side by side.
_MOVE = f"""{announcing("sidekiq")}
for i = 3, #ARGV, 3 do
  local old, queue, new = ARGV[i], ARGV[i + 1], ARGV[i + 2]
  if redis.call('ZREM', ARGV[1], old) == 1 then
    if new == '' then
      redis.call('ZADD', 'dead', ARGV[2], old)
    else
      redis.call('SADD', 'queues', queue)
      announce(queue, redis.call('LPUSH', 'queue:' .. queue, new), 1)
    end
  end
end
"""


def promote(server: Server, key: str) -> bool:
    """Returns whether anything was due."""
    now = time.time()
    moves: list[Any] = []
    for text in server.run(_DUE, key, now):
        moves += [text, *(envelope.due_now(text) or ("", ""))]
    if moves:
        server.run(_MOVE, key, now, *moves)
    return bool(moves)
