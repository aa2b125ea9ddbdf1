"""Run jobs on threads in this process. For development."""
import os
from functools import cache
from importlib import import_module
from typing import Any

from django_activejob.adapters.broker import BrokerAdapter
from django_activejob.adapters.routes import Route
from django_activejob.core.job import ApplicationJob


class AsyncAdapter(BrokerAdapter):
    """Needs no other process. What waits or has failed is in the database, as on any broker."""

    name = "async"
    runs_in_caller = honours_priority = True

    def route_of(self, job: ApplicationJob) -> Route:
        return self.start()

    def start(self) -> Any:
        """From now on, this process also runs the rows that fall due."""
        return _pool_of(os.getpid())  # Its threads do not survive a fork.


@cache
def _pool_of(pid: int) -> Any:
    return import_module("django_activejob.adapters.pool").Pool()
