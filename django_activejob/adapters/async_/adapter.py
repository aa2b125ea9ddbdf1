"""Run jobs on threads in this process. For development."""
import os
from functools import cache
from importlib import import_module
from typing import Any

from django.db import connections

from django_activejob.adapters.broker import BrokerAdapter
from django_activejob.adapters.sending.routes import Route
from django_activejob.core.job import ApplicationJob


class AsyncAdapter(BrokerAdapter):
    """Needs no other process. What waits or has failed is in the database, as on any broker."""

    name = "async"
    runs_in_caller = honours_priority = True

    def route_of(self, job: ApplicationJob) -> Route:
        return self.start()

    def start(self) -> Any:
        """From now on, this process also runs the rows that fall due."""
        return _pool_of(os.getpid(), database_names())  # Its threads do not survive a fork.


def database_names() -> tuple[str, ...]:
    """A test run changes them as it starts, and changes them back as it ends."""
    return tuple(str(each["NAME"]) for each in connections.settings.values())


@cache
def _pool_of(pid: int, databases: tuple[str, ...]) -> Any:
    return import_module("django_activejob.adapters.async_.pool").Pool(databases)
