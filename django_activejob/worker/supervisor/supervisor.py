"""Start the worker processes, replace those that die, and stop them cleanly.

This thread never waits for the database, so it heeds a signal whatever state that is in.
"""
import gc
import signal
import time
from multiprocessing.connection import wait

from django import db
from django.core.cache import close_caches

from django_activejob.adapters.fetching.all_sources import Backend
from django_activejob.core.events import logger
from django_activejob.errors import ActiveJobError
from django_activejob.worker.options import Options
from django_activejob.worker.outages import OutageLog
from django_activejob.worker.process import launch
from django_activejob.worker.reloading import has_lost_its_reloader
from django_activejob.worker.supervisor.child import Child
from django_activejob.worker.supervisor.threads import BackgroundThreads

MOST_EXTRA_PROCESSES = 4
# A process that dies with no job would otherwise be replaced as fast as the host can fork.
PAUSE_AFTER_A_FALSE_START = 1.0
MOST_FALSE_STARTS = 3
LAST_WRITES_MAY_TAKE = 3.0


class CannotStart(ActiveJobError):
    """Worker processes keep failing before they have looked for a job."""


class Supervisor:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._children: tuple[Child, ...] = ()  # Replaced, not changed: other threads read it.
        self._backend = Backend(options.queues)
        self._threads = BackgroundThreads(options, self._backend, lambda: self._children)
        self._consumer_place = self._threads.consumer_place
        # In a burst, a process that runs out of jobs gives up its place.
        self._places = options.processes if self._backend.has_much_to_do else 1
        self._start_from = 0.0
        self._false_starts = 0
        self._stop_requests = 0
        self._has_said_stopping = False
        self._outage_log = OutageLog()
        self._fetching: set[int] = set()
        self._failure: BaseException | None = None

    def run(self) -> None:
        previous = {number: signal.signal(number, self._stop) for number in launch.STOP_SIGNALS}
        if hasattr(signal, "SIGCHLD"):  # Were it ignored, multiprocessing would see no child end.
            previous[signal.SIGCHLD] = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        try:
            self._supervise()
        finally:
            self._threads.stop()
            for child in self._children:
                child.kill()
            for number, handler in previous.items():
                signal.signal(number, handler)
        if self._failure:
            raise self._failure
        logger.info("Stopped." if self._stop_requests else "Stopped: no job is due.")

    def _supervise(self) -> None:
        self._say_what_it_does()
        gc.freeze()  # Collecting what Django has loaded would copy its pages into each fork.
        self._consumer_place.look()
        self._start_processes(self._places)
        self._threads.start()
        while self._children or not self._is_over():
            sentinels = [child.process.sentinel for child in self._children]
            wait(sentinels, timeout=0.02 if self._options.burst or self._stop_requests else 0.25)
            for child in self._children:
                child.review()
            self._collect_exits()
            self._report()
            if not self._stop_requests:
                self._keep_going()
        self._wait_for_recovery()

    def _say_what_it_does(self) -> None:
        until = "Exiting when no job is due." if self._options.burst else "Stop with Ctrl-C."
        *others, database = [
            each for each in (self._backend.consumer, *self._backend.sources) if each
        ]
        if self._options.queues:
            sources = "".join(f"{each} and " for each in others)
            logger.info("Serving %s, from %s%s. %s", self._options, sources, database, until)
        else:
            logger.info("Dispatching from %s, and running no job. %s", database, until)
        for name in self._backend.impossible_queues():
            logger.warning("No job can come from the queue %r, which is not in RQ_QUEUES.", name)

    def _is_over(self) -> bool:
        return bool(self._stop_requests) or not (self._places or self._threads.is_pruning)

    def _stop(self, *signal_details: object) -> None:
        """The first signal lets running jobs end. The second does not."""
        self._stop_requests += 1
        for child in self._children:
            child.stop(self._options.shutdown_timeout if self._stop_requests == 1 else 0)

    def _keep_going(self) -> None:
        try:
            self._threads.raise_any_error()
            if self._false_starts >= MOST_FALSE_STARTS * self._options.processes:
                raise CannotStart("Worker processes fail as they start. Their errors are above.")
            self._fill_places()
            self._update_children()
        except Exception as error:
            self._failure = error
        if self._failure or has_lost_its_reloader() or self._threads.broker_upkeep.was_told_to_stop:
            self._stop()

    def _collect_exits(self) -> None:
        for child in self._children:
            if (code := child.process.exitcode) is None:
                continue
            worker_exit = child.worker_exit()
            self._children = tuple(each for each in self._children if each is not child)
            self._threads.recover_now(worker_exit)
            if child.consumed_queues and child.shared.may_leave and not worker_exit.has_crashed:
                self._consumer_place.is_given_up = True
            elif worker_exit.has_crashed:
                how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
                logger.warning("Worker process %d %s.", child.process.pid, how)
                if not child.shared.held:
                    self._start_from = time.monotonic() + PAUSE_AFTER_A_FALSE_START
                    self._false_starts += code > 0 and not child.shared.polled_at
            elif not (child.is_extra or child.consumed_queues or child.shared.is_stopping):
                self._places -= 1

    def _fill_places(self) -> None:
        active = [each for each in self._children if not (each.is_retired or each.consumed_queues)]
        extras = [child for child in active if child.is_extra]
        regular = self._places - (len(active) - len(extras))
        # Only a process with one thread runs a job alone.
        suspects = self._threads.recovery.suspects if self._options.threads > 1 else 0
        uncared_for = suspects - sum(not child.shared.held for child in extras)
        extra = max(min(uncared_for, MOST_EXTRA_PROCESSES - len(extras)), 0)
        is_any_vacant = regular or extra or self._consumer_place.is_vacant(self._children)
        if is_any_vacant and time.monotonic() >= self._start_from:
            with self._threads.paused() as is_safe:
                if is_safe:
                    self._start_processes(regular, extra)
            self._threads.beat_now()

    def _start_processes(self, regular: int, extra: int = 0) -> None:
        # A forked child would share these, and closing its copy would end the parent's.
        db.connections.close_all()
        close_caches()
        for is_extra in [False] * regular + [True] * extra:
            self._children += (Child(self._options, is_extra),)
        if self._consumer_place.is_vacant(self._children):
            self._children += (self._consumer_place.fill(),)
        if self._stop_requests:  # The signal came before they could be told.
            for child in self._children:
                child.stop(self._options.shutdown_timeout)

    def _update_children(self) -> None:
        """A burst goes on while any process is at work, since its job may enqueue more."""
        recovery = self._threads.recovery
        is_burst_over = (
            self._options.burst and recovery.is_settled and self._threads.has_run_the_schedules
        )
        is_burst_over &= not any(child.is_busy for child in self._children)
        # A broker's own worker cannot look in the database, so it leaves while ours still can.
        consumer_may_leave = is_burst_over and not self._consumer_place.expects_more
        is_burst_over &= not self._consumer_place.is_in_use(self._children)
        self._consumer_place.update_queues(self._children)
        for child in self._children:
            child.shared.suspects_wait = recovery.suspects > 0
            child.shared.is_quiet = self._threads.broker_upkeep.is_quiet
            if child.consumed_queues:
                child.shared.may_leave = consumer_may_leave
            else:
                child.shared.may_leave = is_burst_over or child.is_extra and not recovery.suspects
        fetching = {child.worker_id for child in self._children if child.shared.polled_at}
        if fetching - self._fetching:
            self._false_starts = 0
            self._threads.beat_now()  # So that `jobs health` need not wait for the next.
        self._fetching = fetching

    def _report(self) -> None:
        if self._stop_requests and not self._has_said_stopping:
            self._has_said_stopping = True
            self._threads.beat_now()
            logger.info(
                "Stopping. Running jobs have %g s to end; signal again to stop at once.",
                self._options.shutdown_timeout,
            )
        troubles = (child.shared.trouble.decode(errors="ignore") for child in self._children)
        self._outage_log.note(next(filter(None, troubles), self._threads.trouble))

    def _wait_for_recovery(self) -> None:
        give_up_at = time.monotonic() + LAST_WRITES_MAY_TAKE
        while self._threads.recovery.worker_exits:
            if time.monotonic() > give_up_at:
                logger.warning("Any job that was cut short is left for the next worker to recover.")
                return
            time.sleep(0.005)
