"""Make the decisions that reminders ask for."""
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Callable, Collection, Iterator

from django import db

from django_activejob.adapters.choice import stays_in_a_row
from django_activejob.adapters.sending.dispatcher import Dispatcher
from django_activejob.core.transactions import Commit
from django_activejob.flow import keys
from django_activejob.flow.batches import completion
from django_activejob.flow.ties import admitting, deduplicating
from django_activejob.flow.ties.moves import Moves
from django_activejob.models import Reminder, Tie, bulk, tie_queries
from django_activejob.models.base import job_connection, job_transaction
from django_activejob.models.latch import latched

# One decision can call for another. Past these, a dispatcher takes over.
MOST_ROUNDS, MOST_KEYS = 4, 1000

# In the order in which a job meets them.
_DECISIONS: dict[str, Callable[[dict[str, float], Moves], None]] = {
    keys.TWINS: deduplicating.deduplicate,
    keys.CONCURRENCY: admitting.admit,
    keys.THROTTLE: admitting.admit,
    keys.BATCH: completion.conclude,
}

_dispatcher = Dispatcher(stays=stays_in_a_row)


@contextmanager
def moving(patiently: bool = False) -> Iterator[Moves]:
    """Within any transaction. What the moves call for is decided after its commit."""
    with job_transaction():
        moves = Moves()
        yield moves
        moves.finish()
        connection = job_connection()  # With autocommit off, it tells of no commit.
        if (moves.reminders or moves.for_brokers) and connection.commit_on_exit:
            Commit([connection], then=partial(_follow_up, moves, patiently))


def decide_and_follow_up(
    wanted: Collection[str], patiently: bool, first: Callable[[Moves], Any] = lambda moves: None
) -> Moves:
    """In a transaction of its own, which begins with ``first``. Returns that one's moves."""
    moves = _decide(wanted, patiently, first)
    _follow_up(moves, patiently=False)
    return moves


def _decide(
    wanted: Collection[str], patiently: bool, first: Callable[[Moves], Any] = lambda moves: None
) -> Moves:
    with latched(wanted, patiently) as held:
        moves = Moves(held)
        reminders = tie_queries.due_reminders(held)
        bulk.delete(Reminder, [pk for pk, _, _ in reminders])
        moves.reminders = {key: bound for _, key, bound in reminders}
        first(moves)
        for kinds, decision in _DECISIONS.items():
            if due := [key for key in moves.reminders if key[0] in kinds and key in held]:
                decision({key: moves.reminders.pop(key) for key in due}, moves)
                moves.write()
        moves.finish()
    return moves


def _follow_up(moves: Moves, patiently: bool) -> None:
    """It never raises, since the reminders and the rows are safe.

    Those who find a latch taken leave the decision to its holder, who therefore looks again.
    """
    with suppress(db.Error):
        for rounds_left in reversed(range(MOST_ROUNDS)):
            if moves.for_brokers:
                _dispatcher.dispatch_now(moves.for_brokers)
            wanted = {key for key in moves.reminders if not _can_wait(key, moves)}
            again = tie_queries.due_reminders([key for key in moves.held if key[0] != keys.BATCH])
            wanted.update(key for _, key, _ in again)
            if not (wanted and rounds_left):
                return
            moves = _decide(list(wanted)[:MOST_KEYS], patiently)


def _can_wait(key: str, moves: Moves) -> bool:
    """So that the members of a batch do not all meet at its latch."""
    return key in moves.unhurried and tie_queries.has_statuses(key, Tie.HOLDING)[0]
