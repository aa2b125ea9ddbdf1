"""What the job tables share: they live on one alias, whatever the routers say."""
from typing import Any

from django.db import connections, models, transaction

from django_activejob import conf
from django_activejob.core.thread_state import used_connections


def job_connection() -> Any:
    alias = conf.get("DATABASE")
    return used_connections().get(alias) or connections[alias]


def job_transaction() -> transaction.Atomic:
    return transaction.atomic(using=conf.get("DATABASE"), savepoint=False)


class JobTableManager(models.Manager):
    """A router that reads from a replica would show a job as waiting after it has run."""

    def get_queryset(self) -> Any:
        return super().get_queryset().using(self._db or conf.get("DATABASE"))
