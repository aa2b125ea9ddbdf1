"""Give a key's free slots to the jobs that are first in its line."""
from collections import Counter
from typing import Mapping

from django_activejob.batching import MOST_PARAMETERS
from django_activejob.flow.limits import PREFIX_LENGTH, current_sizes
from django_activejob.flow.ties import leaving
from django_activejob.flow.ties.moves import Moves
from django_activejob.models import State, Tie, tie_queries


def admit(bounds: Mapping[str, float], moves: Moves) -> None:
    current = current_sizes()  # A deploy may have changed them since the jobs were enqueued.
    sizes = {key: current.get(key[:PREFIX_LENGTH], bound) for key, bound in bounds.items()}
    taken = tie_queries.slots_taken(sizes)
    room = {key: int(size) - taken[key] for key, size in sizes.items() if size > taken[key]}
    share = max(MOST_PARAMETERS // max(len(room), 1), 1)
    first = tie_queries.first_in_line({key: min(free, share) for key, free in room.items()})
    for key, count in Counter(tie.key for tie in first).items():
        if count == share < room[key]:
            moves.reminders[key] = sizes[key]
    rows = tie_queries.lock_rows(tie.job_id for tie in first)
    ties = tie_queries.ties_of(rows)  # Again, since a person may have acted before the lock.
    passed_over = []
    for tie in first:
        row = rows.get(tie.job_id)
        if row and row.state == State.BLOCKED and tie in ties[tie.job_id]:
            moves.change(tie, status=Tie.HOLDING, bound=sizes[tie.key])
            holding = tie._replace(status=Tie.HOLDING)
            moves.advance(row, (holding if each == tie else each for each in ties[tie.job_id]))
        else:
            moves.reminders[tie.key] = sizes[tie.key]
            passed_over.append(tie.job_id)
    leaving.reconcile(passed_over, moves)
