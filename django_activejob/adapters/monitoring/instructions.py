"""Read what people have told the workers, and see a cancellation through to its end."""
import zlib
from datetime import timedelta
from typing import NamedTuple

from django.db.models import Exists, Q

from django_activejob.adapters.monitoring.running_jobs import reported_runs
from django_activejob.core import clock, hooks
from django_activejob.models import Instruction, JobRecord, State
from django_activejob.models.base import job_transaction
from django_activejob.models.locking import unplanned

# A job with no row may have finished unseen, or may be back in its broker and about to start again.
CANCELLATION_LASTS = timedelta(minutes=10)

Paused = frozenset[str]
NONE_PAUSED: Paused = frozenset()


class Standing(NamedTuple):
    paused: Paused = NONE_PAUSED
    cancelled: frozenset[str] = frozenset()


def read() -> Standing:
    given = list(Instruction.objects.values_list("kind", "subject"))
    kinds = Instruction.PAUSE, Instruction.CANCEL
    return Standing(*(frozenset(name for its, name in given if its == kind) for kind in kinds))


def mark_of(paused: Paused) -> int:
    """A number, never zero, by which two processes can tell that they agree."""
    return zlib.crc32(",".join(sorted(paused)).encode()) + 1


def settle_cancellations() -> None:
    """Discard the jobs whose runs ended before they could be stopped, and forget the ended."""
    for instruction in Instruction.objects.filter(kind=Instruction.CANCEL):
        standing = Instruction.objects.filter(pk=instruction.pk)
        row = JobRecord.objects.filter(job_id=instruction.subject)
        # A retry withdraws the instruction, and may have done so by now.
        between_runs = row.filter(unplanned(_is_between_runs()), Exists(standing))
        with job_transaction():
            if between_runs.update(state=State.DISCARDED, finished_at=clock.now(), worker=None):
                hooks.flow.note_given_up([instruction.subject], State.DISCARDED)
        state = row.values_list("state", flat=True).first()
        if state in (State.FINISHED, State.DISCARDED) or state is None and _has_lapsed(instruction):
            standing.delete()


def _is_between_runs() -> Q:
    """But for one whose process was killed, which a worker ends, so that its callbacks run."""
    is_queued = Q(state=State.QUEUED) & ~JobRecord.is_being_sent()
    is_retrying = Q(state=State.RETRYING, finished_at=None)
    return is_queued | is_retrying | Q(state__in=[State.BLOCKED, State.FAILED])


def _has_lapsed(instruction: Instruction) -> bool:
    is_old = clock.from_column(instruction.given_at) < clock.now() - CANCELLATION_LASTS
    return is_old and all(run.job.job_id != instruction.subject for run in reported_runs())
