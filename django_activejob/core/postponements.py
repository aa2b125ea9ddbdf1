"""Try a job again soon, with no attempt used: for ever in an outage, for a while in a deploy."""
import time
from datetime import timedelta
from typing import NamedTuple

from django_activejob.core import clock, payloads
from django_activejob.core.outcome import Outcome, State
from django_activejob.errors import UnreadableJob

# Long enough for a rolling deploy to reach every worker.
UNREADABLE_FOR_AT_MOST = timedelta(minutes=10)
SHORTEST_POSTPONEMENT = timedelta(seconds=2)
LONGEST_POSTPONEMENT = timedelta(seconds=30)
_MOST_SPELLS = 1000


class _Spell(NamedTuple):
    """When this process first and last postponed a job for one cause."""

    began: float
    latest: float


_spells: dict[str, _Spell] = {}


def postpone(outcome: Outcome) -> None:
    job, now = outcome.job, clock.now()
    if isinstance(outcome.error, UnreadableJob):
        payload = payloads.of(job)
        since = payload["unreadable_since"] = payload.get("unreadable_since") or now.isoformat()
        waited = now - (payloads.read_time(since) or now)
        if waited >= UNREADABLE_FOR_AT_MOST:
            return
        outcome.is_old_news, _ = _note(job.job_name)
    else:  # What the driver said, after the colon, varies during one outage.
        outcome.is_old_news, waited = _note(str(outcome.error).partition(":")[0])
    job.executions -= 1
    outcome.state, outcome.postponed = State.RETRYING, True
    outcome.retry_at = now + min(max(waited / 4, SHORTEST_POSTPONEMENT), LONGEST_POSTPONEMENT)


def _note(cause: str) -> tuple[bool, timedelta]:
    """Whether the cause is known already, and for how long it has lasted."""
    if len(_spells) > _MOST_SPELLS:
        _spells.clear()
    now, spell = time.monotonic(), _spells.get(cause)
    if spell is None or now - spell.latest > 2 * LONGEST_POSTPONEMENT.total_seconds():
        _spells[cause] = _Spell(now, now)
        return False, timedelta(0)
    _spells[cause] = _Spell(spell.began, now)
    return True, timedelta(seconds=now - spell.began)
