"""What becomes of a job's ties when its row has moved on. The row is locked, or gone."""
from typing import Collection, Sequence

from django_activejob.batching import MOST_PARAMETERS, chunks
from django_activejob.core import clock
from django_activejob.core.hooks import Ending
from django_activejob.flow import keys
from django_activejob.flow.ties.entering import tie_for
from django_activejob.flow.ties.moves import Moves
from django_activejob.models import JobRecord, ScheduleRecord, State, Tie, bulk, tie_queries
from django_activejob.models.tie_queries import StoredTie

# In the marks of a job that was not let start: the keys of its limits, with their sizes.
LACKING = "lacking"

_LIVE = (Tie.WAITING, Tie.HOLDING)


def has_ended(state: str | None) -> bool:
    return state in (None, State.FINISHED, State.FAILED, State.DISCARDED)


def end(endings: Sequence[Ending], moves: Moves) -> None:
    ties = tie_queries.ties_of(ending.job_id for ending in endings)
    outcomes: dict[str, Ending] = {}
    for ending in endings:
        for tie in ties[ending.job_id]:
            kind = tie.key[0]
            if kind in keys.LIMITS and ending.state is State.RETRYING:
                _let_go(tie, ending, moves)
            elif has_ended(ending.state):
                (_count_as_ended if kind == keys.BATCH else _let_go)(tie, ending, moves)
                if kind == keys.SCHEDULE and tie.status == Tie.HOLDING and ending.state:
                    outcomes[tie.key[1:]] = ending
    for key, (job_id, state, *_) in sorted(outcomes.items()):
        news = {"outcome": state, "ended_job_id": job_id, "ended_at": clock.now()}
        ScheduleRecord.objects.filter(pk=key).update(**news)
    if blocked := [ending for ending in endings if ending.state is State.BLOCKED]:
        _replace_lacking_ties(blocked, ties, moves)
        come_back([ending.job_id for ending in blocked], moves)


def come_back(job_ids: Collection[str], moves: Moves) -> None:
    """The jobs are about to run again, so they take up their keys, and queue for their slots."""
    ties = tie_queries.ties_of(job_ids)
    for job_id, row in tie_queries.lock_rows(ties).items():
        for tie in ties[job_id]:
            if tie.key[0] not in keys.LIMITS and tie.status != Tie.HOLDING:
                moves.change(tie, status=Tie.HOLDING)
                if tie.key[0] == keys.BATCH:
                    moves.remind(tie)
        moves.advance(row._replace(is_early=False), ties[job_id])


def reconcile(job_ids: Collection[str], moves: Moves) -> None:
    """For jobs whose rows may have been deleted or changed by hand."""
    for some in chunks(job_ids, MOST_PARAMETERS):
        _reconcile(some, moves)


def _reconcile(job_ids: Collection[str], moves: Moves) -> None:
    moves.write()
    rows = tie_queries.lock_rows(job_ids)
    others = JobRecord.objects.filter(job_id__in=set(job_ids) - rows.keys())
    busy = {str(job_id).replace("-", "") for job_id in others.values_list("job_id", flat=True)}
    states = {each: State(rows[each].state) if each in rows else None for each in job_ids}
    ended = {each: state for each, state in states.items() if has_ended(state) and each not in busy}
    end([Ending(each, state, state is not State.FINISHED) for each, state in ended.items()], moves)
    for ties in tie_queries.ties_of(rows.keys() - ended.keys()).values():
        for tie in ties:
            if tie.status == Tie.WAITING and states[tie.job_id] is not State.BLOCKED:
                moves.change(tie, status=Tie.IDLE)


def _let_go(tie: StoredTie, ending: Ending, moves: Moves) -> None:
    if ending.state in (None, State.FINISHED) or tie.key[0] == keys.DEBOUNCE:
        moves.delete(tie)
    elif tie.status != Tie.IDLE:  # The job may be retried.
        moves.change(tie, status=Tie.IDLE)
    # In a caller's old snapshot, one that has just been given a slot still looks as if it waits.
    if tie.key[0] in keys.LIMITS and tie.status in _LIVE:
        moves.remind(tie)


def _count_as_ended(tie: StoredTie, ending: Ending, moves: Moves) -> None:
    if tie.status in _LIVE:
        moves.change(tie, status=Tie.FAILED if ending.has_failed else Tie.SUCCEEDED)
        if ending.has_failed:
            moves.unhurried.discard(tie.key)
        elif tie.key not in moves.reminders:
            moves.unhurried.add(tie.key)
        moves.remind(tie)


def _replace_lacking_ties(
    blocked: Sequence[Ending], ties: dict[str, list[StoredTie]], moves: Moves
) -> None:
    """Rails may have enqueued such a job, or code that had no limit or another one."""
    new = []
    for ending in blocked:
        by_key = {tie.key: tie for tie in ties[ending.job_id]}
        for key, size in ending.marks[LACKING].items():
            if tie := by_key.get(key):
                moves.change(tie, status=Tie.IDLE, bound=size)
                moves.remind(tie)
            else:
                new.append(tie_for(ending.job_id, key, size, Tie.IDLE, priority=0))
    bulk.insert(Tie, new, are_plain=True)
    moves.write()
