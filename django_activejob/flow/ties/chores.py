"""What each dispatcher does for the keys. A chore returns the seconds until it is due again."""
from django_activejob.batching import MOST_PARAMETERS
from django_activejob.flow import keys
from django_activejob.flow.ties import deciding, leaving
from django_activejob.models import State, Tie, tie_queries
from django_activejob.models.locking import queue_transaction

SHORTEST_PAUSE, LONGEST_PAUSE = 0.01, 0.5
AUDIT_EVERY, TIES_PER_AUDIT = 60, 2000
# A burst stays for a throttle of so many a second, and not for a slower one.
BURST_WAITS_FOR = 1.2


class ReminderChore:
    """Heeds the reminders that nobody else has, and those whose time has come."""

    def __init__(self) -> None:
        self._pause = LONGEST_PAUSE

    def __call__(self) -> float:
        reminders = tie_queries.next_reminders(LONGEST_PAUSE, MOST_PARAMETERS)
        self._pause = min(self._pause * 2, LONGEST_PAUSE)
        if due := _due_keys(reminders):
            held = deciding.decide_and_follow_up(due, patiently=False).held
            # A job that was let go will soon leave a reminder. A batch's are always coming.
            if len(reminders) == MOST_PARAMETERS or any(key[0] != keys.BATCH for key in held):
                self._pause = SHORTEST_PAUSE
        ahead = (max(seconds, SHORTEST_PAUSE) for _, seconds in reminders if seconds > 0)
        return min([self._pause, *ahead])


class StaleTieChore:
    """Removes the ties of jobs that were pruned, or deleted by hand."""

    def __init__(self) -> None:
        self._reached = 0

    def __call__(self) -> float:
        ties = tie_queries.stretch_of_ties(self._reached, TIES_PER_AUDIT)
        stale = {job_id for _, job_id, status, state in ties if _is_stale(status, state)}
        if stale:
            with queue_transaction(), deciding.moving() as moves:
                leaving.reconcile(list(stale)[:MOST_PARAMETERS], moves)
        if len(ties) == TIES_PER_AUDIT:
            self._reached = ties[MOST_PARAMETERS - 1 if len(stale) > MOST_PARAMETERS else -1][0]
            return LONGEST_PAUSE
        self._reached = 0
        return AUDIT_EVERY


def catch_up() -> bool:
    reminders = tie_queries.next_reminders(BURST_WAITS_FOR, MOST_PARAMETERS)
    if due := _due_keys(reminders):
        deciding.decide_and_follow_up(due, patiently=False)
        return True
    return bool(tie_queries.first_in_line({key: 1 for key, _ in reminders}))


def _due_keys(reminders: list[tuple[str, float]]) -> set[str]:
    return {key for key, seconds in reminders if seconds <= 0}


def _is_stale(status: int, state: str | None) -> bool:
    if status == Tie.IDLE:
        return state in (None, State.FINISHED)
    return status in (Tie.WAITING, Tie.HOLDING) and leaving.has_ended(state)
