"""Show this ``runjobs`` to the tools of the brokers that it fetches from, and do their upkeep."""
import os
import secrets
import socket
import time
from contextlib import suppress
from typing import Any, Callable, Sequence

from django_activejob.adapters.fetching.all_sources import Backend
from django_activejob.adapters.monitoring.worker_summary import GO_QUIET, STOP, WorkerSummary
from django_activejob.core.events import logger
from django_activejob.errors import BrokerUnavailable
from django_activejob.worker.chores import Chore
from django_activejob.worker.options import Options
from django_activejob.worker.supervisor.child import Child

PROMOTE_EVERY, SHOW_EVERY, TIDY_EVERY = 0.5, 2, 2


class BrokerUpkeep:
    def __init__(self, options: Options, backend: Backend, children: Callable[[], Sequence[Child]]):
        self.is_quiet = self.was_told_to_stop = False
        self.chores = [
            Chore(lambda: self._for_each(self._show), SHOW_EVERY),
            Chore(lambda: self._for_each(lambda broker: broker.promote()), PROMOTE_EVERY),
            Chore(lambda: self._for_each(lambda broker: broker.tidy()), TIDY_EVERY),
        ]
        self._options, self._backend, self._children = options, backend, children
        self._identity = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(6)}"
        self._started_at = time.time()
        self._checked: set[Any] = set()
        self._has_left = False

    def leave(self) -> None:
        self._has_left = True
        if self._options.queues:
            self._for_each(lambda broker: broker in self._checked and broker.leave(self._summary()))

    def _for_each(self, chore: Callable[[Any], object]) -> bool:
        has_more = False
        for broker in self._backend.brokers:
            with suppress(BrokerUnavailable):
                has_more |= bool(chore(broker))
        return has_more

    def _show(self, broker: Any) -> None:
        if broker not in self._checked:
            broker.server.warn_if_it_evicts()
            self._checked.add(broker)
        order = (
            broker.show(self._summary()) if self._options.queues and not self._has_left else None
        )
        if order:
            logger.warning("Told to %s, through %s.", order, broker)
        self.is_quiet |= order == GO_QUIET
        self.was_told_to_stop |= order == STOP

    def _summary(self) -> WorkerSummary:
        children = self._children()
        return WorkerSummary(
            self._identity,
            self._backend.patterns,
            self._started_at,
            concurrency=self._options.processes * self._options.threads,
            running={child.worker_id: child.running() for child in children},
            is_quiet=self.is_quiet or bool(children) and all(c.is_retired for c in children),
        )
