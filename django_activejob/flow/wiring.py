"""Flow control's side of ``core.hooks``."""
from typing import Any, Callable, Collection, Sequence

from django_activejob.adapters.choice import has_no_queue
from django_activejob.adapters.storing.receipts import as_uuid
from django_activejob.core import hooks
from django_activejob.core.adapter_lookup import get_adapter
from django_activejob.core.hooks import Ending, Jobs
from django_activejob.core.job import ApplicationJob
from django_activejob.core.outcome import State
from django_activejob.flow import without_a_queue
from django_activejob.flow.batches import in_memory
from django_activejob.flow.batches.batch import Batch
from django_activejob.flow.batches.block import Block
from django_activejob.flow.batches.pruning import prune_batches
from django_activejob.flow.schedules.scheduler import Scheduler
from django_activejob.flow.steps.progress import Progress
from django_activejob.flow.ties import chores, deciding, leaving, sending, starting


class Flow:
    def send(self, adapter: Any, jobs: Jobs) -> Jobs:
        if isinstance(block := hooks.enclosing.get(), Block) and block.is_open:
            block.hold(adapter, jobs)
            return jobs
        if has_no_queue(adapter):
            kept = without_a_queue.send(adapter, jobs, on_drop=in_memory.note_dropped)
        else:
            kept = sending.send(adapter, jobs)
        for job in set(jobs).difference(kept) if len(kept) < len(jobs) else ():
            job._payload = job.enqueued_at = None  # It may be enqueued again.
        return kept

    def may_start(self, job: ApplicationJob) -> bool:
        return has_no_queue(get_adapter(type(job))) or starting.may_start(job)

    progress_of = staticmethod(Progress.of)
    batch_of = staticmethod(Batch.of)

    def note_endings(self, endings: Sequence[Ending]) -> None:
        with deciding.moving() as moves:
            leaving.end(endings, moves)

    def note_given_up(self, job_ids: Collection[str], state: State) -> None:
        self.note_endings([Ending(as_uuid(each).hex, state, has_failed=True) for each in job_ids])

    def note_queued(self, job_ids: Collection[str]) -> None:
        with deciding.moving() as moves:
            leaving.come_back([as_uuid(each).hex for each in job_ids], moves)

    catch_up = staticmethod(chores.catch_up)

    def chores(self) -> list[Callable[[], float]]:
        return [chores.ReminderChore(), chores.StaleTieChore(), Scheduler(), prune_batches]
