"""Move entries between a broker's lists and the hash of the worker that holds them.

An entry is always in one or the other, so a worker that dies loses none.
"""
import itertools
from typing import Collection, Iterable, Sequence

from django_activejob.adapters.database.claiming import BYTES_PER_CLAIM
from django_activejob.adapters.redis.notices import announcing
from django_activejob.adapters.redis.server import Server
from django_activejob.batching import chunks

_TICKETS_PER_FETCH = 1000
_first_tickets = itertools.count(-1, -_TICKETS_PER_FETCH)

# Redis undoes nothing when a script fails, so what was popped is held whatever happens.
_TAKE = f"""
local worker, ticket, limit = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local fields, taken, count, bytes = {{}}, {{}}, 0, 0
local has_worked, problem = pcall(function()
  for i = 4, #ARGV do
    local queue, before = ARGV[i], count
    while count < limit and bytes < {BYTES_PER_CLAIM} do
      local entry = pop(queue)
      if not entry then break end
      local held = queue .. '\\n' .. entry
      fields[2 * count + 1], fields[2 * count + 2] = string.format('%d', ticket - count), held
      if count == before then redis.call('SADD', HOLDERS .. queue, worker) end
      count = count + 1
      taken[count] = start and held .. start(queue, entry) or held
      bytes = bytes + #taken[count]
    end
  end
end)
if fields[1] then redis.call('HSET', HELD .. worker, unpack(fields)) end
return has_worked and taken or error(problem)
"""
# The deletion comes first: a Redis that is full lets a script go on only once it has written.
_LET_GO = """
local key, count = HELD .. ARGV[1], 0
if not ACTION then return redis.call('HDEL', key, unpack(ARGV, 2)) end
for i = 2, #ARGV do
  local held = redis.call('HGET', key, ARGV[i])
  if held then
    redis.call('HDEL', key, ARGV[i])
    local gap = string.find(held, '\\n', 1, true)
    ACTION(string.sub(held, 1, gap - 1), string.sub(held, gap + 1))
    count = count + 1
  end
end
return count
"""
_FORGET = """
if redis.call('EXISTS', HELD .. ARGV[1]) == 1 then return 0 end
for i = 2, #ARGV do redis.call('SREM', HOLDERS .. ARGV[i], ARGV[1]) end
return 1
"""


class Entry:
    __slots__ = ("ticket", "queue", "text")

    def __init__(self, ticket: int, held: bytes) -> None:
        queue, _, self.text = held.partition(b"\n")
        self.ticket, self.queue = ticket, queue.decode()


class Holdings:
    """``dialect`` is Lua that defines, for a broker's lists:

    - ``pop(queue)``, the next entry if there is one;
    - ``start(queue, entry)``, text to deliver after the entry;
    - ``finish``, ``give_back`` and ``bury``, which take the same and end a worker's hold.

    ``start`` and ``finish`` may be nil. It can call ``announce``.
    """

    def __init__(self, server: Server, broker: str, dialect: str) -> None:
        self._server = server
        # A worker's entries by ticket, each after its queue's name and a line break.
        self._held = f"activejob:{broker}:held:"
        # The workers that have taken from a queue. By queue, as other projects may share the Redis.
        self._holders = f"activejob:{broker}:holders:"
        self._dialect = f"local HELD, HOLDERS = '{self._held}', '{self._holders}'"
        self._dialect += announcing(broker) + dialect

    def take(self, worker: int, queues: Sequence[str], limit: int) -> list[Entry]:
        first, limit = next(_first_tickets), min(limit, _TICKETS_PER_FETCH)
        taken = self._server.run(self._dialect + _TAKE, worker, first, limit, *queues)
        return list(map(Entry, itertools.count(first, -1), taken))

    def finish(self, worker: int, tickets: Collection[int]) -> int:
        return self._let_go("finish", worker, tickets)

    def give_back(self, worker: int, tickets: Collection[int]) -> int:
        """To the front of their queues, in the order that they had."""
        return self._let_go("give_back", worker, sorted(tickets))

    def bury(self, worker: int, tickets: Collection[int]) -> int:
        return self._let_go("bury", worker, tickets)

    def tickets_of(self, worker: int) -> set[int]:
        return set(map(int, self._server.ask(lambda client: client.hkeys(f"{self._held}{worker}"))))

    def read(self, worker: int, tickets: Iterable[int]) -> list[Entry]:
        """Without what ``start`` adds."""
        if not (wanted := list(tickets)):
            return []
        found = self._server.ask(lambda client: client.hmget(f"{self._held}{worker}", wanted))
        return [Entry(ticket, held) for ticket, held in zip(wanted, found) if held]

    def holders(self, queues: Iterable[str]) -> set[int]:
        if not (keys := [self._holders + queue for queue in queues]):
            return set()
        return set(map(int, self._server.ask(lambda client: client.sunion(keys))))

    def forget(self, worker: int, queues: Iterable[str]) -> bool:
        """False if it still holds something."""
        return bool(self._server.run(self._dialect + _FORGET, worker, *queues))

    def _let_go(self, action: str, worker: int, tickets: Collection[int]) -> int:
        if not tickets:
            return 0
        script = self._dialect + _LET_GO.replace("ACTION", action)
        in_turn = chunks(tickets, _TICKETS_PER_FETCH)  # Lua's stack is small.
        return sum(self._server.run(script, worker, *batch) for batch in in_turn)
