"""What one transaction does to ties and rows, gathered so that it takes few statements."""
from collections import defaultdict
from typing import Collection, Iterable

from django_activejob.adapters.choice import adapter_for, stays_in_a_row
from django_activejob.adapters.database import notices
from django_activejob.flow import keys
from django_activejob.models import JobRecord, Reminder, State, Tie, bulk
from django_activejob.models.base import job_connection
from django_activejob.models.tie_queries import LockedJob, StoredTie


class Moves:
    def __init__(self, held: Collection[str] = ()) -> None:
        self.held = held  # The keys whose latches the transaction has.
        self.reminders: dict[str, float] = {}  # Keys, with their bounds.
        self.unhurried: set[str] = set()  # Those of them that can wait for a dispatcher.
        self.for_brokers: list[str] = []  # Jobs that have been queued.
        self.dropped: set[str] = set()  # Jobs whose twins stand for them.
        self._has_queued = False
        self._ties: dict[tuple[tuple[str, object], ...], list[int]] = defaultdict(list)
        self._rows: dict[State, list[int]] = defaultdict(list)
        self._deleted: list[int] = []

    def change(self, tie: StoredTie, **values: object) -> None:
        self._ties[tuple(values.items())].append(tie.pk)

    def delete(self, tie: StoredTie) -> None:
        self._deleted.append(tie.pk)

    def remind(self, tie: StoredTie) -> None:
        self.reminders[tie.key] = tie.bound

    def advance(self, row: LockedJob, ties: Iterable[StoredTie]) -> None:
        """To wait for its time, or for the first slot that it lacks, or else to its queue."""
        if row.is_early:
            return self._put(row, State.SCHEDULED)
        lacking = None
        for tie in sorted(ties, key=lambda tie: tie.key):
            if tie.key[0] == keys.DEBOUNCE:  # Its burst is over.
                self.delete(tie)
            elif tie.key[0] in keys.LIMITS and not lacking and tie.status != Tie.HOLDING:
                lacking = tie
                self.change(tie, status=Tie.WAITING, priority=row.priority)
                self.remind(tie)
            elif tie.key[0] in keys.LIMITS and lacking and tie.status != Tie.IDLE:
                self.change(tie, status=Tie.IDLE)  # A deploy has added a limit before this one.
                self.remind(tie)
        if lacking:
            self._put(row, State.BLOCKED)
        elif row.has_finished_at:  # A suspect, which is to run alone.
            self._put(row, State.RETRYING)
        else:
            self._put(row, State.QUEUED)

    def write(self) -> None:
        """All but the reminders, so that a decision in this transaction can follow."""
        for values, pks in self._ties.items():
            bulk.assign(Tie, pks, dict(values))
        bulk.delete(Tie, self._deleted)
        for state, pks in self._rows.items():
            bulk.assign(JobRecord, pks, {"state": state})
        self._ties.clear()
        self._rows.clear()
        self._deleted.clear()

    def finish(self) -> None:
        self.write()
        rows = [
            {"flow_key": key, "due": Reminder.AT_ONCE, "bound": bound}
            for key, bound in self.reminders.items()
        ]
        bulk.insert(Reminder, rows, are_plain=True)
        if self._has_queued:
            notices.announce(job_connection())

    def _put(self, row: LockedJob, state: State) -> None:
        if row.state != state:
            self._rows[state].append(row.pk)
            if state is State.QUEUED:
                self._note_queued(row)

    def _note_queued(self, row: LockedJob) -> None:
        if stays_in_a_row(adapter_for(row.job_class)):
            self._has_queued = True
        else:
            self.for_brokers.append(row.job_id)
