"""The supervisor's threads, which do all of its work in the database."""
from contextlib import ExitStack, contextmanager
from typing import Callable, Iterator, Sequence

from django_activejob.adapters.fetching.all_sources import Backend
from django_activejob.adapters.fetching.worker_exit import WorkerExit
from django_activejob.adapters.monitoring.running_jobs import REPORT_EVERY
from django_activejob.adapters.sending.dispatcher import Dispatcher
from django_activejob.flow.batches.pruning import prune_batches
from django_activejob.flow.schedules.recurring import all_schedules
from django_activejob.flow.schedules.scheduler import Scheduler
from django_activejob.flow.ties.chores import ReminderChore, StaleTieChore
from django_activejob.worker.chores import Chore, ChoreThread, PacedChore
from django_activejob.worker.options import Options
from django_activejob.worker.periods import Periods
from django_activejob.worker.supervisor.broker_upkeep import BrokerUpkeep
from django_activejob.worker.supervisor.child import Child
from django_activejob.worker.supervisor.consumer_child import ConsumerPlace
from django_activejob.worker.supervisor.heartbeat import Heartbeat
from django_activejob.worker.supervisor.pruning import PRUNE_EVERY, Pruner
from django_activejob.worker.supervisor.recovery import Recovery
from django_activejob.worker.supervisor.run_monitor import READ_EVERY, RunMonitor
from django_activejob.worker.watchdog import Watchdog

A_DAY = 86_400
RECOVER_EVERY = 0.5
TAKE_BACK_EVERY = 0.25
DISPATCH_EVERY, DISPATCH_IN_A_BURST_EVERY = 0.5, 0.05


class BackgroundThreads:
    """The heartbeat shares its thread with one small read, so that no chore can make it late.
    Those that may wait for a broker have threads of their own."""

    def __init__(
        self, options: Options, backend: Backend, children: Callable[[], Sequence[Child]]
    ) -> None:
        self._options, self._backend, self._children = options, backend, children
        self._heartbeat = Heartbeat(options, children)
        self.recovery = Recovery(backend, self._heartbeat)
        self.consumer_place = ConsumerPlace(options, backend)
        self.broker_upkeep = BrokerUpkeep(options, backend, children)
        monitor, scheduler = RunMonitor(backend, children), Scheduler()

        self._beat = Chore(self._heartbeat.beat, Periods().beat)
        self._read_instructions = Chore(monitor.read_instructions, READ_EVERY)
        self._check_runs = Chore(monitor.check_runs, REPORT_EVERY)
        check = self.recovery.check if options.burst else self.recovery.check_if_due
        self._recover = Chore(check, RECOVER_EVERY)
        self._prune = Chore(Pruner().prune, PRUNE_EVERY)
        # A burst enqueues only what is due as it starts, or a frequent job could keep it for ever.
        self._schedule = PacedChore(lambda: max(scheduler(), A_DAY * options.burst))

        watchdog = Watchdog()
        self._threads = {
            name: ChoreThread(name, *chores, prepare=watchdog.watch_queue_line)
            for name, chores in self._chores_by_thread().items()
        } | {watchdog.name: watchdog}

    def _chores_by_thread(self) -> dict[str, list[Chore]]:
        period = DISPATCH_IN_A_BURST_EVERY if self._options.burst else DISPATCH_EVERY
        chores = {
            "housekeeping": [
                self._check_runs,
                self._recover,
                Chore(self._take_back_claims, TAKE_BACK_EVERY),
                self._prune,
                Chore(self.consumer_place.look, period),
                PacedChore(StaleTieChore()),
                PacedChore(prune_batches),
            ],
            "heartbeat": [self._beat, self._read_instructions],
            "dispatcher": [Chore(Dispatcher().dispatch, period), PacedChore(ReminderChore())],
        }
        if all_schedules():  # On a thread of its own, since it runs the jobs' enqueue callbacks.
            chores["scheduler"] = [self._schedule]
        else:
            chores["housekeeping"].append(self._schedule)
        if self._backend.brokers:
            chores["brokers"] = self.broker_upkeep.chores
        return chores

    @property
    def trouble(self) -> str:
        """Why the database cannot be used, if it cannot."""
        late = "they are locked, or the server does not answer" if self._heartbeat.is_late else ""
        names = ("heartbeat", "housekeeping", "dispatcher")
        troubles = (self._threads[name].outage.trouble for name in names)
        return next(filter(None, troubles), late)

    @property
    def is_pruning(self) -> bool:
        return self._prune.has_more

    @property
    def has_run_the_schedules(self) -> bool:
        return not self._schedule.has_more

    def start(self) -> None:
        for thread in self._threads.values():
            thread.start()

    def stop(self) -> None:
        for thread in self._threads.values():
            thread.stop()
        for thread in self._threads.values():
            if thread.is_alive():
                thread.join(0.2)
        self.broker_upkeep.leave()

    @contextmanager
    def paused(self) -> Iterator[bool]:
        """Yields true if all are between chores and disconnected, which makes it safe to fork."""
        with ExitStack() as stack:
            pauses = (thread.paused(patience=0.1) for thread in self._threads.values())
            yield all(map(stack.enter_context, pauses))

    def raise_any_error(self) -> None:
        for thread in self._threads.values():
            if thread.error:
                raise thread.error

    def beat_now(self) -> None:
        self._threads["heartbeat"].hurry(self._read_instructions, self._beat)

    def recover_now(self, worker_exit: WorkerExit) -> None:
        self.recovery.worker_exits.append(worker_exit)
        self._threads["housekeeping"].hurry(self._check_runs, self._recover)

    def _take_back_claims(self) -> None:
        for child in self._children():
            child.take_back_claims(self._backend)
