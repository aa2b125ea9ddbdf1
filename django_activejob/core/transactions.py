"""Follow the caller's open transactions, on every alias, to their commit or rollback."""
from typing import Any, Callable, Iterable

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from django_activejob.errors import EnqueueError


def open_transactions() -> list[BaseDatabaseWrapper]:
    """The connections of this thread that are in a transaction."""
    return [each for each in connections.all() if is_in_transaction(each)]


def is_in_transaction(connection: Any) -> bool:
    return connection.in_atomic_block or bool(connection.connection and not connection.autocommit)


class Commit:
    """Calls ``then`` once all the transactions have committed, and never if one rolls back."""

    def __init__(self, transactions: Iterable[Any], then: Callable[[], None]) -> None:
        self._then = then
        self._waiting = [_Hook(self, connection) for connection in transactions]
        for hook in self._waiting:
            hook.register()
        if not self._waiting:
            then()

    @property
    def was_rolled_back(self) -> bool:
        """Django drops a transaction's hooks, or a savepoint's, when it rolls back."""
        return not all(hook.is_registered() for hook in self._waiting)

    def _heard_from(self, hook: "_Hook") -> None:
        if hook in self._waiting:  # A test may run the hooks twice.
            self._waiting.remove(hook)
            if not self._waiting:
                self._then()


class _Hook:
    def __init__(self, commit: Commit, connection: Any) -> None:
        if not (connection.in_atomic_block and connection.commit_on_exit):
            raise EnqueueError(
                f"Autocommit is off on the database {connection.alias!r}, so a job cannot tell "
                "when its transaction commits. Use transaction.atomic(), or enqueue afterwards."
            )
        self._commit = commit
        self._connection = connection

    def __call__(self) -> None:
        self._commit._heard_from(self)

    def register(self) -> None:
        """Go ahead of the project's own hooks: one that raises makes Django drop all later ones."""
        self._connection.on_commit(self)
        hooks = self._connection.run_on_commit
        entry = hooks.pop()
        position = len(hooks)
        while position and not isinstance(hooks[position - 1][1], _Hook):
            position -= 1
        hooks.insert(position, entry)

    def is_registered(self) -> bool:
        return any(entry[1] is self for entry in self._connection.run_on_commit)
