"""Batches on the inline and the test adapter, whose jobs all run in this process."""
from collections import Counter, defaultdict
from typing import Any

from django_activejob import signals
from django_activejob.adapters.choice import has_no_queue
from django_activejob.core import events, hooks
from django_activejob.core.adapter_lookup import get_adapter
from django_activejob.core.hooks import Jobs
from django_activejob.core.job import ApplicationJob
from django_activejob.errors import EnqueueError, JobCancelled
from django_activejob.flow import without_a_queue
from django_activejob.flow.batches.batch import Batch, Counts
from django_activejob.flow.batches.block import Block


class LocalBatch:
    def __init__(self) -> None:
        self.description = ""
        self.unfired: dict[str, ApplicationJob] = {}
        self.open_blocks = 0
        self._fates: dict[str, str] = {}  # By job id, as the name of a count.
        self._counts: Counter[str] = Counter()

    def counts(self) -> Counts:
        return Counts(**self._counts)

    def note(self, job: ApplicationJob, fate: str) -> None:
        self._counts.subtract(filter(None, [self._fates.get(job.job_id)]))
        self._fates[job.job_id] = fate
        self._counts[fate] += 1

    def fire(self) -> None:
        due = [] if self.open_blocks else self.counts().events
        for job in [self.unfired.pop(event) for event in due if event in self.unfired]:
            _send([job])
            events.enqueued(job)


batches: dict[str, LocalBatch] = defaultdict(LocalBatch)


class LocalBlock(Block):
    def __init__(
        self, batch_id: str, description: str, callbacks: dict[str, ApplicationJob] | None
    ) -> None:
        super().__init__(batch_id)
        self._batch, self._jobs = batches[batch_id], list[ApplicationJob]()
        if callbacks is not None:
            self._batch.description, self._batch.unfired = description, callbacks
        for signal in (signals.job_finished, signals.job_discarded, signals.job_failed):
            signal.connect(_note_end)

    def release(self) -> None:
        """Inline, each member runs and the callbacks follow, before any error is raised."""
        jobs, errors = list(self._standing(self._jobs)), []
        for job in jobs:
            self._batch.note(job, "pending")
        self._batch.open_blocks += 1
        for job in jobs:
            try:
                _send([job])
            except Exception as error:
                errors.append(error)
        self._batch.open_blocks -= 1
        self._batch.fire()
        if errors:
            raise errors[0]

    def _keep(self, adapter: Any, jobs: Jobs) -> None:
        if not has_no_queue(adapter):
            raise EnqueueError(
                f"{jobs[0].job_name} has a queue_adapter of its own, so it cannot be in a batch "
                "while QUEUE_ADAPTER is inline or test. Give both the same."
            )
        self._jobs += jobs


def _send(jobs: Jobs) -> None:
    token = hooks.enclosing.set(None)  # What they enqueue as they run is no member of any.
    try:
        adapter = get_adapter(type(jobs[0]))
        if has_no_queue(adapter):
            without_a_queue.send(adapter, jobs, on_drop=note_dropped)
        else:
            hooks.flow.send(adapter, jobs)
    finally:
        hooks.enclosing.reset(token)


def note_dropped(job: ApplicationJob) -> None:
    _note_end(signals.job_discarded, job)


def _note_end(signal: object, job: ApplicationJob, error: object = None, **kwargs: Any) -> None:
    if (batch := Batch.of(job)) and batch._is_open_to_more and batch.batch_id in batches:
        has_failed = signal is signals.job_failed or isinstance(error, JobCancelled)
        batches[batch.batch_id].note(job, "failed" if has_failed else "succeeded")
        batches[batch.batch_id].fire()
