"""The class that users see."""
import copy
from importlib import import_module
from types import TracebackType
from typing import Any, NamedTuple

from asgiref.sync import sync_to_async

from django_activejob.core import enqueuing, hooks, ids, payloads
from django_activejob.core.job import ApplicationJob
from django_activejob.errors import EnqueueError, InvalidOption
from django_activejob.flow import keys
from django_activejob.flow.batches.block import Block
from django_activejob.text import quoted

# In the marks of a batch's callback.
CALLBACK_OF = "callback_of"
EVENTS = ("on_failure", "on_success", "on_finish")


class Counts(NamedTuple):
    """Of a batch's members."""

    pending: int = 0
    succeeded: int = 0
    failed: int = 0

    @property
    def total(self) -> int:
        return sum(self)

    @property
    def ended(self) -> int:
        return self.succeeded + self.failed

    @property
    def events(self) -> list[str]:
        """Those whose callbacks are due, unless they have been enqueued before."""
        is_due = [self.failed, not (self.pending or self.failed), not self.pending]
        return [event for event, has_come in zip(EVENTS, is_due) if has_come]


class Batch:
    """The jobs that are enqueued in its block, none of which runs until that exits cleanly::

        with Batch("March import", on_success=Notify(user)) as batch:
            perform_all_later(ImportRow(row) for row in rows)

    A member adds more inside ``with self.batch:``.
    """

    def __init__(
        self,
        description: str = "",
        *,
        on_success: ApplicationJob | None = None,
        on_failure: ApplicationJob | None = None,
        on_finish: ApplicationJob | None = None,
    ) -> None:
        self.batch_id = ids.new_id()
        self._description: str | None = str(description or "")
        given = zip(EVENTS, (on_failure, on_success, on_finish))
        self._callbacks = {event: _checked(event, job) for event, job in given if job is not None}
        self._is_new = True
        self._member: str | None = None  # The job whose ``self.batch`` this is.
        self._blocks: list[Block] = []

    @classmethod
    def of(cls, job: ApplicationJob) -> "Batch | None":
        payload = job._payload or {}
        joined = next((key[1:] for key in keys.keys_in(payload) if key[0] == keys.BATCH), None)
        if not (found := joined or (payload.get(payloads.MARKS) or {}).get(CALLBACK_OF)):
            return None
        batch = cls()
        batch.batch_id, batch._description = ids.with_hyphens(found), None
        batch._is_new, batch._member = False, joined and job.job_id
        return batch

    @property
    def description(self) -> str:
        if self._description is None:
            self._description = _storage().description_of(self.batch_id)
        return self._description

    def counts(self) -> Counts:
        """How many members are ``pending``, have ``succeeded`` and have ``failed``, as of now."""
        return _storage().counts_of(self.batch_id)

    def __enter__(self) -> "Batch":
        self._open(self._new_block())
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        block = self._close()
        block.abandon() if kind else block.release()

    async def __aenter__(self) -> "Batch":
        self._open(await sync_to_async(self._new_block)())
        return self

    async def __aexit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        block = self._close()
        block.abandon() if kind else await sync_to_async(block.release)()

    def __repr__(self) -> str:
        return f"<Batch {self.batch_id}>"

    def _new_block(self) -> Block:
        if not (self._is_new or self._member):
            raise EnqueueError(
                f"{self!r} has had its block, and only a member can add to it, inside "
                "`with self.batch:`. Start a new Batch for other jobs."
            )
        if self._member:
            return _storage().block_for_more(self.batch_id, self._member)
        callbacks, self._is_new = self._sealed_callbacks(), False
        return _storage().new_block(self.batch_id, self._description or "", callbacks)

    def _open(self, block: Block) -> None:
        block.open()
        self._blocks.append(block)

    def _close(self) -> Block:
        block = self._blocks.pop()
        block.close()
        return block

    def _sealed_callbacks(self) -> dict[str, ApplicationJob]:
        """Here, so that mistakes surface in the caller, whose language and tenant they take."""
        token = hooks.enclosing.set(None)
        try:
            jobs = {event: self._callback_like(job) for event, job in self._callbacks.items()}
            return {event: job for event, job in jobs.items() if enqueuing.prepare(job)}
        finally:
            hooks.enclosing.reset(token)

    def _callback_like(self, given: ApplicationJob) -> ApplicationJob:
        """A copy, since one job may be given for several events or batches."""
        job = copy.copy(given)
        job.job_id, job.metadata = ids.new_id(), dict(given.metadata)
        if hasattr(job, "perform"):
            job._flow_controls = (*job._flow_controls, _CallbackOf(self.batch_id.replace("-", "")))
        return job


class _CallbackOf(NamedTuple):
    batch: str

    def mark(self, job: ApplicationJob) -> None:
        payloads.marks_of(job)[CALLBACK_OF] = self.batch


def _checked(event: str, job: object) -> ApplicationJob:
    if not isinstance(job, ApplicationJob) or job._is_under_way:
        raise InvalidOption(
            f"Batch: {event} must be a job that has not been enqueued, such as Notify(user), "
            f"not {quoted(job)}."
        )
    return job


def _storage() -> Any:
    """Imported late, since this module is imported before models can be defined."""
    return import_module("django_activejob.flow.batches.storage")
