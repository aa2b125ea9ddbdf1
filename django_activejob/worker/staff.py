"""The supervisor's threads, which do all of its work in the database."""
import time
from contextlib import ExitStack, contextmanager
from typing import Callable, Iterator, Sequence

from django_activejob.adapters.backend import Backend
from django_activejob.adapters.departure import Departure
from django_activejob.adapters.dispatcher import Dispatcher
from django_activejob.adapters.runs import REPORT_EVERY
from django_activejob.flow.batches.pruning import prune_batches
from django_activejob.flow.schedules.recurring import all_schedules
from django_activejob.flow.schedules.scheduler import Scheduler
from django_activejob.flow.ties.chores import Auditor, Heeder
from django_activejob.worker import housekeeping
from django_activejob.worker.child import Child
from django_activejob.worker.consumers import ConsumerPlace
from django_activejob.worker.heartbeat import Heartbeat
from django_activejob.worker.liaison import Liaison
from django_activejob.worker.lookout import Lookout
from django_activejob.worker.overseer import READ_EVERY, Overseer
from django_activejob.worker.periods import Periods
from django_activejob.worker.plan import Plan
from django_activejob.worker.roll_call import RollCall
from django_activejob.worker.routines import Chore, PacedChore, Routine

A_DAY = 86_400
RECOVER_EVERY = 0.5
RELIEVE_EVERY = 0.25
DISPATCH_EVERY, DISPATCH_IN_A_BURST_EVERY = 0.5, 0.05


class Staff:
    """The heartbeat shares its thread with one small read, so that no chore can make it late.
    Those that may wait for a broker have threads of their own."""

    def __init__(
        self, plan: Plan, backend: Backend, children: Callable[[], Sequence[Child]]
    ) -> None:
        self._children, self._backend = children, backend
        self._heartbeat = Heartbeat(plan, children)
        self.roll_call = RollCall(self._backend, self._heartbeat)
        self._call_the_roll_from = 0.0
        self._beat = Chore(self._heartbeat.beat, Periods().beat)
        self._recover = Chore(
            self.roll_call.take if plan.burst else self._call_the_roll, RECOVER_EVERY
        )
        relieve = Chore(self._relieve_frozen_processes, RELIEVE_EVERY)
        self._prune = Chore(housekeeping.Pruner().prune, housekeeping.PRUNE_EVERY)
        period = DISPATCH_IN_A_BURST_EVERY if plan.burst else DISPATCH_EVERY
        self.consumer_place = ConsumerPlace(plan, backend)
        self.liaison = Liaison(plan, backend, children)
        lookout = Lookout()
        prepare = lookout.watch_queue_line
        overseer = Overseer(backend, children)
        self._read = Chore(overseer.read_instructions, READ_EVERY)
        self._look_in = Chore(overseer.look_in, REPORT_EVERY)
        self._heart = Routine("heartbeat", self._beat, self._read, prepare=prepare)
        chores = [self._look_in, self._recover, relieve, self._prune]
        chores.append(Chore(self.consumer_place.look, period))
        chores += [PacedChore(Auditor()), PacedChore(prune_batches)]
        scheduler = Scheduler()
        # A burst enqueues only what is due as it starts, or a frequent job could keep it for ever.
        self._schedule = PacedChore(lambda: max(scheduler(), A_DAY * plan.burst))
        chores += [] if all_schedules() else [self._schedule]
        self._keeper = Routine("housekeeping", *chores, prepare=prepare)
        dispatch = Chore(Dispatcher().dispatch, period)
        self._sender = Routine("dispatcher", dispatch, PacedChore(Heeder()), prepare=prepare)
        self._routines = [self._keeper, self._heart, self._sender, lookout]
        if all_schedules():  # On a thread of its own, since it runs the jobs' enqueue callbacks.
            self._routines.append(Routine("scheduler", self._schedule, prepare=prepare))
        if backend.brokers:
            self._routines.append(Routine("liaison", *self.liaison.chores, prepare=prepare))

    @property
    def trouble(self) -> str:
        """Why the database cannot be used, if it cannot."""
        late = "they are locked, or the server does not answer" if self._heartbeat.is_late else ""
        troubles = (each.outage.trouble for each in (self._heart, self._keeper, self._sender))
        return next(filter(None, troubles), late)

    @property
    def is_pruning(self) -> bool:
        return self._prune.has_more

    @property
    def has_run_the_schedules(self) -> bool:
        return not self._schedule.has_more

    def start(self) -> None:
        for routine in self._routines:
            routine.start()

    def stop(self) -> None:
        for routine in self._routines:
            routine.stop()
        for routine in self._routines:
            if routine.is_alive():
                routine.join(0.2)
        self.liaison.leave()

    @contextmanager
    def paused(self) -> Iterator[bool]:
        """Yields true if all are between chores and disconnected, which makes it safe to fork."""
        with ExitStack() as stack:
            yield all(stack.enter_context(each.paused(patience=0.1)) for each in self._routines)

    def raise_any_error(self) -> None:
        for routine in self._routines:
            if routine.error:
                raise routine.error

    def beat_now(self) -> None:
        self._heart.hurry(self._read)
        self._heart.hurry(self._beat)

    def recover_now(self, departure: Departure) -> None:
        self.roll_call.departures.append(departure)
        self._keeper.hurry(self._look_in)
        self._keeper.hurry(self._recover)

    def _call_the_roll(self) -> None:
        """Less often while nothing is amiss."""
        if not self.roll_call.is_settled or time.monotonic() >= self._call_the_roll_from:
            self.roll_call.take()
            self._call_the_roll_from = time.monotonic() + Periods().roll_call

    def _relieve_frozen_processes(self) -> None:
        for child in self._children():
            child.take_back_claims(self._backend)
