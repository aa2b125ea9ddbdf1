"""Where a batch is kept: in the tables or, if the project's adapter has no queue, in memory."""
import json
from tempfile import SpooledTemporaryFile
from typing import Any

from django_activejob.adapters.choice import has_no_queue
from django_activejob.adapters.database.inserting import with_a_second_try
from django_activejob.adapters.storing.receipts import as_uuid
from django_activejob.arguments import wire
from django_activejob.batching import MOST_PARAMETERS, batches
from django_activejob.core import clock
from django_activejob.core.adapter_lookup import get_adapter
from django_activejob.core.events import logger
from django_activejob.core.hooks import Jobs
from django_activejob.core.job import ApplicationJob
from django_activejob.core.transactions import Commit, are_on_the_job_tables, open_transactions
from django_activejob.flow import keys
from django_activejob.flow.batches import completion, in_memory
from django_activejob.flow.batches.batch import Counts
from django_activejob.flow.batches.block import Block, key_of
from django_activejob.flow.ties import deciding, sending
from django_activejob.flow.ties.entering import enter
from django_activejob.flow.ties.moves import Moves
from django_activejob.models import BatchRecord, tie_queries
from django_activejob.text import in_one_line, one_line, shorten

BYTES_HELD_IN_MEMORY = 1_000_000

Callbacks = dict[str, ApplicationJob]


def new_block(batch_id: str, description: str, callbacks: Callbacks | None) -> Block:
    """``callbacks`` is None when a member adds to a batch that exists."""
    if has_no_queue(get_adapter()):
        return in_memory.LocalBlock(batch_id, description, callbacks)
    return StoredBlock(batch_id, description, callbacks)


def block_for_more(batch_id: str, member: str) -> Block:
    """A member may stand for twins in other batches, which wait for its work too."""
    block = new_block(batch_id, "", callbacks=None)
    if isinstance(block, StoredBlock):
        ties = tie_queries.ties_of([job_id := as_uuid(member).hex])[job_id]
        block.other_keys = list({t.key for t in ties if t.key[0] == keys.BATCH} - {block.key})
    return block


def counts_of(batch_id: str) -> Counts:
    if has_no_queue(get_adapter()):
        return in_memory.batches[batch_id].counts()
    return completion.count_members([key_of(batch_id)])[key_of(batch_id)]


def description_of(batch_id: str) -> str:
    if has_no_queue(get_adapter()):
        return in_memory.batches[batch_id].description
    found = BatchRecord.objects.filter(batch_id=batch_id).values_list("description", flat=True)
    return found.first() or ""


class StoredBlock(Block):
    """Its jobs wait in a temporary file, and are all written in one transaction."""

    def __init__(self, batch_id: str, description: str, callbacks: Callbacks | None) -> None:
        super().__init__(batch_id)
        self._description, self._callbacks = description, callbacks
        self._file = SpooledTemporaryFile(BYTES_HELD_IN_MEMORY, "w+")
        for job in (callbacks or {}).values():
            sending.require_a_route(get_adapter(type(job)), [job])

    def release(self) -> None:
        self._settle_fates()
        if are_on_the_job_tables(transactions := open_transactions()):
            with self._file:
                self._write()
        else:
            Commit(transactions, then=self._write_without_raising)

    def abandon(self) -> None:
        self._file.close()

    def _keep(self, adapter: Any, jobs: Jobs) -> None:
        sending.require_a_route(adapter, jobs)
        self._file.write("".join(f"{wire.dumps(job.serialize())}\n" for job in jobs))

    def _write_without_raising(self) -> None:
        """The caller's data is saved by now, and an error would drop the hooks after this one."""
        try:
            with self._file:
                with_a_second_try(self._write)
        except Exception as error:
            text = "Could not enqueue the batch %s after its transaction committed: %s"
            logger.error(text, self.batch_id, in_one_line(error))

    def _write(self) -> None:
        self._file.seek(0)
        with deciding.moving(patiently=True) as first:
            if self._callbacks is not None:
                self._new_record(self._callbacks).save(force_insert=True)
            moves = first
            for some in batches(self._standing(self._file), len, MOST_PARAMETERS):
                enter(list(map(wire.loads, some)), moves)
                if moves is not first:  # The caller sets the first going, and dispatchers the rest.
                    moves.finish()
                moves = Moves()
            first.reminders[self.key] = 0
            first.unhurried.add(self.key)

    def _new_record(self, callbacks: Callbacks) -> BatchRecord:
        labels = {
            event: {"job_class": job.job_name, "job_id": job.job_id, "is_enqueued": False}
            for event, job in callbacks.items()
        }
        unfired = {
            event: [job.serialize(), job._wait and job._wait.total_seconds() or None]
            for event, job in callbacks.items()
        }
        return BatchRecord(
            batch_id=self.batch_id,
            description=shorten(one_line(self._description.strip()), 200),
            state=BatchRecord.State.RUNNING,
            created_at=clock.now(),
            callbacks=json.dumps(labels),
            unfired=wire.dumps(unfired),
        )
