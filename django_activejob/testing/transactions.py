"""Perform a job in a transaction that never commits, as nearly as can be to autocommit."""
from contextlib import ExitStack
from typing import Any

from django import db
from django.db import transaction

from django_activejob.core.execution import perform_atomically_if_asked
from django_activejob.core.job import ApplicationJob
from django_activejob.core.transactions import open_transactions, take_the_projects_hooks

__tracebackhide__ = __unittest = True


class InTheTestsTransaction:
    """A ``Performer`` for one run."""

    def __init__(self) -> None:
        self._transactions: list[Any] = open_transactions()
        self._has_hidden_an_error = False

    def __call__(self, job: ApplicationJob) -> Any:
        """A ``TestCase`` would call none of the job's ``on_commit`` hooks."""
        starts = [len(each.run_on_commit) for each in self._transactions]
        try:
            return self._perform_in_savepoints(job)
        finally:
            for connection, start in zip(self._transactions, starts):
                while hooks := take_the_projects_hooks(connection, start):
                    for hook in hooks:
                        hook()

    def require_nothing_undone(self, job: ApplicationJob) -> None:
        if self._has_hidden_an_error:
            raise AssertionError(
                f"{job.job_name} caught the error of a query, which broke the test's transaction "
                "and undid the job's work. In a worker it would not. Put that query in "
                "transaction.atomic(), or use a TransactionTestCase."
            )

    def _perform_in_savepoints(self, job: ApplicationJob) -> Any:
        """A failed query would break the test's transaction. Any other error leaves the writes."""
        with ExitStack() as savepoints:
            for connection in self._transactions:
                savepoints.enter_context(transaction.atomic(connection.alias))
            try:
                result = perform_atomically_if_asked(job)
            except BaseException as error:
                if not isinstance(error, db.Error):
                    savepoints.close()
                raise
            self._has_hidden_an_error = any(each.needs_rollback for each in self._transactions)
            return result
