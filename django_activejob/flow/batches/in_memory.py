"""Batches on the inline and the test adapter, whose jobs all run in this process."""
from collections import Counter, defaultdict
from typing import Any

from django_activejob import signals
from django_activejob.adapters.choice import has_no_queue
from django_activejob.adapters.inline import InlineAdapter
from django_activejob.core import events, hooks
from django_activejob.core.adapter_lookup import get_adapter
from django_activejob.core.hooks import Jobs
from django_activejob.core.job import ApplicationJob
from django_activejob.errors import EnqueueError, JobCancelled
from django_activejob.flow.batches.batch import Counts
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

    def note(self, member: str, fate: str) -> None:
        self._counts.subtract(filter(None, [self._fates.get(member)]))
        self._fates[member] = fate
        self._counts[fate] += 1

    def fire(self) -> list[Exception]:
        due = [] if self.open_blocks else self.counts().events
        callbacks = [self.unfired.pop(event) for event in due if event in self.unfired]
        for job in callbacks:
            events.enqueued(job)
        return _send_each(callbacks)


batches: dict[str, LocalBatch] = defaultdict(LocalBatch)
# By a job's id: the members that end with it, which are itself and those dropped for it.
_members: dict[str, list[tuple[LocalBatch, str]]] = defaultdict(list)


class LocalBlock(Block):
    def __init__(
        self, batch_id: str, description: str, callbacks: dict[str, ApplicationJob] | None
    ) -> None:
        super().__init__(batch_id)
        for job in (callbacks or {}).values():
            if job.scheduled_at and isinstance(adapter := get_adapter(type(job)), InlineAdapter):
                adapter.enqueue_at(job, job.scheduled_at)  # It refuses, before any member has run.
        self._batch, self._jobs = batches[batch_id], list[ApplicationJob]()
        if callbacks is not None:
            self._batch.description, self._batch.unfired = description, callbacks
        for signal in (signals.job_finished, signals.job_discarded, signals.job_failed):
            signal.connect(_note_end)

    def release(self) -> None:
        """Inline, each member runs and the callbacks follow, before any error is raised."""
        self._settle_fates()
        jobs = list(self._standing(self._jobs))
        for job in jobs:
            self._batch.note(job.job_id, "pending")
            _members[job.job_id].append((self._batch, job.job_id))
        self._batch.open_blocks += 1
        errors = _send_each(jobs)
        self._batch.open_blocks -= 1
        if errors := errors + self._batch.fire():
            raise errors[0]

    def _keep(self, adapter: Any, jobs: Jobs) -> None:
        if not has_no_queue(adapter):
            raise EnqueueError(
                f"{jobs[0].job_name} has a queue_adapter of its own, so it cannot be in a batch "
                "while QUEUE_ADAPTER is inline or test. Give both the same."
            )
        self._jobs += jobs


def note_dropped(job: ApplicationJob, twin: ApplicationJob) -> None:
    if members := _members.pop(job.job_id, None):
        _members[twin.job_id] += members


def _send_each(jobs: Jobs) -> list[Exception]:
    token, errors = hooks.enclosing.set(None), []  # What they enqueue as they run is no member.
    try:
        for job in jobs:
            try:
                hooks.flow.send(get_adapter(type(job)), [job])
            except Exception as error:
                errors.append(error)
    finally:
        hooks.enclosing.reset(token)
    return errors


def _note_end(signal: object, job: ApplicationJob, error: object = None, **kwargs: Any) -> None:
    has_failed = signal is signals.job_failed or isinstance(error, JobCancelled)
    for batch, member in _members.get(job.job_id, ()):
        batch.note(member, "failed" if has_failed else "succeeded")
        batch.fire()
