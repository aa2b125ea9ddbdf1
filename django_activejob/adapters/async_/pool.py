"""The threads of the async adapter."""
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import PriorityQueue
from typing import Callable, Iterator

from django import db

from django_activejob.adapters.async_.adapter import AsyncAdapter, database_names
from django_activejob.adapters.choice import adapters_in_use, stays_in_a_row
from django_activejob.adapters.running import other_consumers
from django_activejob.adapters.sending.dispatcher import Dispatcher
from django_activejob.adapters.sending.routes import Jobs, Parcel
from django_activejob.adapters.storing.receipts import as_text
from django_activejob.core import hooks
from django_activejob.core.events import logger
from django_activejob.errors import BrokerUnavailable
from django_activejob.text import in_one_line

THREADS = 4
DISPATCH_EVERY = 0.25

_is_exiting = threading.Event()


class Pool:
    """At a normal exit, Python waits for the jobs that the executor has been given.

    It works only on these databases, so that what a test leaves behind cannot reach the real ones.
    """

    def __init__(self, databases: tuple[str, ...]) -> None:
        self._databases = databases
        self._executor = ThreadPoolExecutor(THREADS, "job", initializer=_pin_connections)
        self._waiting: PriorityQueue[tuple[int, int, str]] = PriorityQueue()
        # The executor is joined before atexit's functions run, and after these.
        threading._register_atexit(_is_exiting.set)  # type: ignore[attr-defined]
        self._arrivals = itertools.count()
        threading.Thread(
            target=_dispatch, args=[databases], name="job dispatcher", daemon=True
        ).start()

    def parcels(self, jobs: Jobs) -> Iterator[Parcel]:
        yield Parcel(jobs, partial(self._add, jobs))

    def _add(self, jobs: Jobs, patience: float) -> None:
        for job in sorted(jobs, key=lambda job: job.priority):
            text = as_text(job.serialize())
            try:
                self._executor.submit(self._run_the_most_urgent)
            except RuntimeError:
                raise BrokerUnavailable("This process is exiting.") from None
            self._waiting.put((job.priority, next(self._arrivals), text))

    def _run_the_most_urgent(self) -> None:
        text = self._waiting.get()[-1]
        if database_names() != self._databases:
            logger.warning("Dropped a job whose test databases are gone.")
            return
        try:
            other_consumers.execute(text, is_stopping=_is_exiting.is_set)
        except Exception:
            logger.exception("Could not store what became of a job.")
        with suppress(db.Error):
            db.connections.close_all()


def _pin_connections() -> None:
    for connection in db.connections.all():
        connection.settings_dict = dict(connection.settings_dict)


def _dispatch(databases: tuple[str, ...]) -> None:
    _pin_connections()
    dispatcher = Dispatcher(stays=stays_in_a_row)
    chores = dict.fromkeys(hooks.flow.chores(), 0.0)  # Each, and when it is due.
    trouble = ""
    while True:
        pause = DISPATCH_EVERY
        try:  # A test may have taken the databases or the adapter away.
            is_wanted = database_names() == databases and any(map(_is_async, adapters_in_use()))
            if is_wanted:
                pause = min(pause, _do_if_due(chores))
            has_more = is_wanted and dispatcher.dispatch()
        except Exception as error:
            if trouble != in_one_line(error):
                logger.warning("Cannot look for jobs that are due: %s", in_one_line(error))
            has_more, trouble = False, in_one_line(error)
        if not has_more:
            with suppress(db.Error):
                db.connections.close_all()
            time.sleep(pause)


def _do_if_due(chores: dict[Callable[[], float], float]) -> float:
    """Returns the seconds until one is due again."""
    for chore, due_at in chores.items():
        if time.monotonic() >= due_at:
            chores[chore] = chore() + time.monotonic()
    return max(min(chores.values()) - time.monotonic(), 0)


def _is_async(adapter: object) -> bool:
    return isinstance(adapter, AsyncAdapter)
