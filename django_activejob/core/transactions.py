"""Follow the caller's open transactions, on every alias, to their commit or rollback."""
from typing import Any, Callable, Iterable, Sequence

from django.db.backends.base.base import BaseDatabaseWrapper

from django_activejob import conf
from django_activejob.core.thread_state import used_connections
from django_activejob.errors import EnqueueError


def open_transactions() -> list[BaseDatabaseWrapper]:
    """The connections of this thread that are in a transaction."""
    return [each for each in used_connections().values() if is_in_transaction(each)]


def is_in_transaction(connection: Any) -> bool:
    return connection.in_atomic_block or bool(connection.connection and not connection.autocommit)


def are_on_the_job_tables(transactions: Iterable[BaseDatabaseWrapper]) -> bool:
    """If so, a row that is written now commits when all of them do."""
    return all(each.alias == conf.get("DATABASE") for each in transactions)


class Commit:
    """Calls ``then`` once all the transactions have committed, and never if one rolls back."""

    def __init__(self, transactions: Iterable[Any], then: Callable[[], None]) -> None:
        self._then = then
        self.hooks = [_Hook(self, connection) for connection in transactions]
        self._unheard = set(self.hooks)
        for hook in self.hooks:
            HookRunner.of(hook.connection)
            hook.connection.on_commit(hook)
        if not self.hooks:
            then()

    def hear(self, hook: "_Hook") -> None:
        if hook in self._unheard:
            self._unheard.remove(hook)
            if not self._unheard:
                self._then()


def not_rolled_back(commits: Sequence[Commit]) -> list[Commit]:
    """Django drops a transaction's hooks, or a savepoint's, when it rolls back."""
    involved = {hook.connection for commit in commits for hook in commit.hooks}
    pending = {hook for connection in involved for hook in _hooks_of(connection)}
    return [
        commit
        for commit in commits
        if all(hook.has_committed or hook in pending for hook in commit.hooks)
    ]


class _Hook:
    has_committed = False

    def __init__(self, commit: Commit, connection: Any) -> None:
        if not (connection.in_atomic_block and connection.commit_on_exit):
            raise EnqueueError(
                f"Autocommit is off on the database {connection.alias!r}, so a job cannot tell "
                "when its transaction commits. Use transaction.atomic(), or enqueue afterwards."
            )
        self._commit = commit
        self.connection = connection
        self.savepoints_before = connection.savepoint_state

    def __call__(self) -> None:
        # A TestCase may run the hooks of a transaction that it is going to roll back.
        self.has_committed |= not self.connection.in_atomic_block
        self._commit.hear(self)


def _hooks_of(connection: Any) -> list[_Hook]:
    return [entry[1] for entry in connection.run_on_commit if isinstance(entry[1], _Hook)]


def take_the_projects_hooks(connection: Any, start: int) -> list[Callable[[], object]]:
    """Remove and return those from this place in the list on. Ours show what has rolled back."""
    later = connection.run_on_commit[start:]
    connection.run_on_commit[start:] = [entry for entry in later if isinstance(entry[1], _Hook)]
    return [entry[1] for entry in later if not isinstance(entry[1], _Hook)]


class HookRunner:
    """Stands in for a connection's methods that run its hooks, and that drop a savepoint's."""

    def __init__(self, connection: Any) -> None:
        # Called at the next commit, even after a rollback, and hidden from a test's capture.
        self.unlisted: dict[object, Callable[[], None]] = {}
        self._connection, self._run_all = connection, connection.run_and_clear_commit_hooks
        self._roll_back_to = connection.savepoint_rollback

    @staticmethod
    def of(connection: Any) -> "HookRunner":
        if "activejob_hook_runner" not in vars(connection):
            runner = connection.activejob_hook_runner = HookRunner(connection)
            connection.run_and_clear_commit_hooks = runner
            connection.savepoint_rollback = runner._roll_back_and_drop_hooks
        return connection.activejob_hook_runner

    def __call__(self) -> None:
        """When one of the project's hooks raises, Django drops the later ones. Ours still run."""
        ours = _hooks_of(self._connection)
        try:
            while self.unlisted:
                self.unlisted.popitem()[1]()
            self._run_all()
        finally:
            for hook in ours:
                hook()

    def _roll_back_and_drop_hooks(self, savepoint: str) -> None:
        """Django drops those of an ``atomic`` block, and not those since ``savepoint()``."""
        self._roll_back_to(savepoint)
        hooks, number = self._connection.run_on_commit, str(savepoint).rpartition("_x")[2]
        if number.isdigit():
            hooks[:] = [
                entry for entry in hooks if getattr(entry[1], "savepoints_before", 0) < int(number)
            ]
