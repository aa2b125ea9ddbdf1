"""Leave one job of those that share a key: the first if they are unique, the last if debounced."""
from collections import defaultdict
from datetime import datetime, timezone
from typing import Iterable, Sequence

from django_activejob.core import clock, ids
from django_activejob.core.events import logger
from django_activejob.flow import keys
from django_activejob.flow.ties import leaving
from django_activejob.flow.ties.moves import Moves
from django_activejob.flow.uniqueness import NO_DEADLINE
from django_activejob.models import JobRecord, State, Tie, bulk, tie_queries
from django_activejob.models.tie_queries import LockedJob, StoredTie
from django_activejob.text import one_line

MOST_COMPARED = 100


def deduplicate(wanted: Iterable[str], moves: Moves) -> None:
    newcomers: dict[str, list[StoredTie]] = defaultdict(list)
    holders: dict[str, StoredTie] = {}
    for tie, state in tie_queries.claimants_of(wanted):
        if tie.status == Tie.WAITING:
            newcomers[tie.key].append(tie)
        elif not leaving.has_ended(state):
            holders[tie.key] = tie
    if newcomers:
        _Decision(newcomers, holders, moves).carry_out()


class _Decision:
    def __init__(
        self, newcomers: dict[str, list[StoredTie]], holders: dict[str, StoredTie], moves: Moves
    ) -> None:
        self._newcomers, self._holders, self._moves = newcomers, holders, moves
        self._rows: dict[str, LockedJob] = {}
        self._ties: dict[str, list[StoredTie]] = defaultdict(list)
        self._losers: list[int] = []

    def carry_out(self) -> None:
        self._lock(tie for ties in self._newcomers.values() for tie in ties)
        # No others, since workers pass over a row that is locked.
        self._lock(self._holders[key] for key in self._newcomers if self._changes_its_holder(key))
        passed_over = []
        for key, ties in self._newcomers.items():
            ready = [tie for tie in ties if self._is_still(tie, State.BLOCKED)]
            if len(ready) < len(ties):
                self._moves.remind(ties[0])
                passed_over += [
                    tie.job_id for tie in ties if not self._is_still(tie, State.BLOCKED)
                ]
            if ready:
                (self._keep_the_last if key[0] == keys.DEBOUNCE else self._keep_the_first)(ready)
        bulk.delete(JobRecord, self._losers)
        leaving.reconcile(passed_over, self._moves)

    def _keep_the_first(self, ties: Sequence[StoredTie]) -> None:
        key = ties[0].key
        holder = self._holders.get(key)
        if holder and self._changes_its_holder(key) and holder not in self._ties[holder.job_id]:
            return self._moves.remind(holder)  # It is moving on, so look again.
        if not holder:
            holder, *ties = ties
            self._let_through(holder, self._rows[holder.job_id])
        for tie in ties:
            self._drop(tie, holder)

    def _keep_the_last(self, ties: Sequence[StoredTie]) -> None:
        *earlier, last = ties
        if (holder := self._holders.get(last.key)) and self._is_still(holder, State.SCHEDULED):
            earlier.append(holder)
        row = self._rows[last.job_id]
        if earlier:
            row = row._replace(is_early=self._reschedule(last, earlier) > clock.now())
        self._let_through(last, row)
        for tie in earlier:
            self._drop(tie, last)

    def _reschedule(self, last: StoredTie, earlier: Sequence[StoredTie]) -> datetime:
        """The last to commit may not be the last that was enqueued, whose wait is what counts."""
        pks = [self._rows[tie.job_id].pk for tie in (last, *earlier[-MOST_COMPARED:])]
        times = JobRecord.objects.filter(pk__in=pks).values_list(
            "enqueued_at", "scheduled_at", "pk"
        )
        _, due, pk = max(
            (clock.from_column(at), clock.from_column(due), pk) for at, due, pk in times
        )
        own = due if pk == pks[0] else None
        if deadlines := [tie.bound for tie in (*earlier, last) if tie.bound != NO_DEADLINE]:
            self._moves.change(last, bound=min(deadlines))
            due = min(due, datetime.fromtimestamp(min(deadlines), timezone.utc))
        if due != own:
            bulk.assign(JobRecord, pks[:1], {"scheduled_at": due})
        return due

    def _let_through(self, tie: StoredTie, row: LockedJob) -> None:
        self._moves.change(tie, status=Tie.HOLDING)
        self._moves.advance(row, self._ties[tie.job_id])

    def _drop(self, loser: StoredTie, winner: StoredTie) -> None:
        for tie in self._ties[loser.job_id]:
            if tie.key[0] == keys.BATCH:  # The batch waits for the job that will do the work.
                self._moves.change(tie, job_id=winner.job_id)
            else:
                self._moves.delete(tie)
        row = self._rows[loser.job_id]
        self._losers.append(row.pk)
        self._moves.dropped.add(row.job_id)
        job_ids = map(ids.with_hyphens, (row.job_id, winner.job_id))
        logger.info("Dropped %s %s for its twin %s", one_line(row.job_class), *job_ids)

    def _changes_its_holder(self, key: str) -> bool:
        ties = (tie for each in self._newcomers[key] for tie in self._ties[each.job_id])
        return key in self._holders and any(
            tie.key[0] in keys.BATCH + keys.DEBOUNCE for tie in ties
        )

    def _is_still(self, tie: StoredTie, state: State) -> bool:
        return tie in self._ties[tie.job_id] and self._rows[tie.job_id].state == state

    def _lock(self, ties: Iterable[StoredTie]) -> None:
        rows = tie_queries.lock_rows([tie.job_id for tie in ties])
        self._rows |= rows
        self._ties |= tie_queries.ties_of(rows)
