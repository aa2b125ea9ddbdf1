"""How far each of a job's steps has got, and where that is kept between its runs."""
import threading
import time
from contextlib import closing, suppress
from typing import Any, Iterable

from django import db

from django_activejob.adapters.database.inserting import with_a_second_try
from django_activejob.adapters.running.consumer_monitor import may_work_aside
from django_activejob.adapters.storing.receipts import Receipt, as_uuid
from django_activejob.arguments import wire
from django_activejob.arguments.decoding import decode
from django_activejob.arguments.encoding import Encoder
from django_activejob.core import hooks, payloads, serializing
from django_activejob.core.alarms import alarm_clock
from django_activejob.core.job import ApplicationJob
from django_activejob.core.outcome import State, Superseded, Suspended
from django_activejob.errors import ActiveJobError, DatabaseUnavailable
from django_activejob.models import JobRecord
from django_activejob.models.base import job_connection, job_transaction
from django_activejob.models.locking import queue_transaction
from django_activejob.text import in_one_line

DONE = True
SAVE_EVERY = 0.5


def checkpoints_for(job: ApplicationJob) -> "Checkpoints":
    return _InTheRow(job) if job._flow_delivery else Checkpoints(job)


class Checkpoints:
    """For a job that runs in its caller. If it has a payload, they reach a retry in that."""

    def __init__(self, job: ApplicationJob) -> None:
        self.progress: tuple[float, float | None] | None = None
        self._job = job
        self._positions: dict[str, Any] | None = None

    def reached(self, name: str) -> Any:
        """DONE, a loop's position, or None."""
        return self._loaded().get(name)

    def advance(self, name: str, position: object, forgetting: Iterable[str] = ()) -> None:
        self._note(name, position, forgetting)
        if self._job._payload:
            self._job._payload[payloads.CHECKPOINT] = self._encoded()

    def finish(self, name: str) -> None:
        self.advance(name, DONE)

    def stop_if_asked(self) -> None:
        pass

    @property
    def is_in_a_handler(self) -> bool:
        """Such as ``rescue_from``, which is not to be cut short."""
        return self._job._flow_nesting is None

    def nesting_at_first(self) -> hooks.Nesting:
        return self._job._flow_nesting or hooks.nesting()

    def last_columns(self, state: State) -> dict[str, Any]:
        return {}

    def _loaded(self) -> dict[str, Any]:
        if self._positions is None:
            saved = self._read()
            self._positions = decode(wire.loads(saved)) if saved else {}
        return self._positions

    def _read(self) -> str | None:
        return (self._job._payload or {}).get(payloads.CHECKPOINT)

    def _note(self, name: str, position: object, forgetting: Iterable[str]) -> None:
        positions = self._loaded()
        positions[name] = position
        for inner in forgetting:
            positions.pop(inner, None)

    def _encoded(self) -> str:
        positions = self._loaded().copy()  # The job's thread may be changing them.
        return wire.dumps(Encoder(self._job.job_name).encode(positions, "a loop's position"))


class _InTheRow(Checkpoints):
    """A step is saved as it ends. A thread saves the rest, so that a tight loop never waits."""

    def __init__(self, job: ApplicationJob) -> None:
        super().__init__(job)
        self._store, self._runner = job._flow_delivery
        self._has_advanced = self._is_over = self._is_superseded = False
        self._metadata = payloads.of(job).get("metadata")
        self._saved: dict[str, Any] = {}
        self._saving = threading.Lock()
        if may_work_aside(self._runner.connections.lines):
            alarm_clock().set(self._keep_saving, time.monotonic() + SAVE_EVERY)

    def advance(self, name: str, position: object, forgetting: Iterable[str] = ()) -> None:
        self._note(name, position, forgetting)
        self._has_advanced = True

    def finish(self, name: str) -> None:
        self.advance(name, DONE)
        with self._saving, suppress(db.Error):  # In an outage the job goes on, as any other does.
            self._save(**self._changed_payload())
            self._metadata = payloads.of(self._job).get("metadata")

    def stop_if_asked(self) -> None:
        is_to_stop = self._is_superseded or self._has_advanced and self._runner.is_stopping()
        if is_to_stop and not self.is_in_a_handler:
            with self._saving:  # No save may land after the job has gone back.
                self._is_over = True
            raise Superseded if self._is_superseded else Suspended

    @property
    def is_in_a_handler(self) -> bool:
        return self._runner.canceller.job is not self._job

    def nesting_at_first(self) -> hooks.Nesting:
        """Only a transaction that its consumer had open, as a test does, is none of the job's."""
        own = [line.connection.alias for line in self._runner.connections.lines]
        depths = {alias: n for alias, n in hooks.nesting().depths.items() if alias not in own}
        return hooks.Nesting(None, False, depths)

    def last_columns(self, state: State) -> dict[str, Any]:
        self._is_over = True
        alarm_clock().cancel(self._keep_saving)
        if state is State.FINISHED:
            return self._columns() | {"checkpoint": None}
        with suppress(ActiveJobError):  # The run's own outcome matters more.
            return self._columns() | self._changed_payload()
        return self._columns()

    def _changed_payload(self) -> dict[str, str]:
        """So that what finished work has put in the metadata is there when the job resumes."""
        if self._has_advanced:
            serializing.refresh_metadata(self._job)
        is_same = payloads.of(self._job).get("metadata") == self._metadata
        return {} if is_same else {"payload": wire.dumps(self._job.serialize())}

    def _read(self) -> str | None:
        row = JobRecord.objects.filter(job_id=as_uuid(self._job.job_id))
        try:
            return with_a_second_try(row.values_list("checkpoint", flat=True).first)
        except db.Error as error:
            reason = f"Its checkpoint could not be read: {in_one_line(error)}"
            self._job._load_error = DatabaseUnavailable(reason)
            raise self._job._load_error from error

    def _columns(self) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        if progress := self.progress:
            columns["progress"] = dict(zip(("done", "total"), progress))
        if self._has_advanced:  # A job that gets further is not one that only kills its process.
            columns.update(checkpoint=self._encoded(), deaths=None)
        return columns

    def _save(self, **more: str) -> None:
        if not self._is_over and ((columns := self._columns()) != self._saved or more):
            self._is_superseded = not self._store(Receipt(columns | more))
            self._saved = columns

    def _keep_saving(self) -> None:
        with suppress(db.Error), closing(job_connection()) as connection:
            while self._job._is_running and not self._is_over:
                try:
                    if self._columns() != self._saved:
                        if _needs_its_row_untouched(self._job):
                            return
                        with self._saving, queue_transaction():
                            self._save()
                except db.Error:
                    self._saved = {}
                    connection.close()
                time.sleep(SAVE_EVERY)


def _needs_its_row_untouched(job: ApplicationJob) -> bool:
    """Above READ COMMITTED, PostgreSQL would refuse the transaction that finishes it."""
    connection = job_connection()
    if not (job.atomic and connection.vendor == "postgresql"):
        return False
    with job_transaction(), connection.cursor() as cursor:  # The server may have set the level.
        cursor.execute("SHOW transaction_isolation")
        return cursor.fetchone()[0] in ("repeatable read", "serializable")
