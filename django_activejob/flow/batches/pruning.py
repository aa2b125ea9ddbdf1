"""Delete old batches."""
import json
from itertools import islice

from django.db.models import Exists, OuterRef, Q

from django_activejob import conf
from django_activejob.core import clock
from django_activejob.flow.batches.block import key_of
from django_activejob.flow.steps.paging import walk_of
from django_activejob.flow.ties.moves import Moves
from django_activejob.models import BatchRecord, JobRecord, State, Tie
from django_activejob.models.locking import locked

PRUNE_EVERY = 60
BATCHES_PER_PASS = 200
_KEPT_FOR = {
    BatchRecord.State.SUCCEEDED: "KEEP_FINISHED",
    BatchRecord.State.FAILED: "KEEP_DISCARDED",
}


def prune_batches() -> float:
    """One pass. Returns the seconds until the next."""
    count = 0
    for state, option in _KEPT_FOR.items():
        is_old = Q(state=state, finished_at__lt=clock.now() - conf.get(option))
        old = BatchRecord.objects.filter(is_old).defer("unfired")
        in_pages = walk_of(old, chunks_of=None)
        done_with = (record for record, _ in in_pages(None) if not _is_needed(record))
        if records := list(islice(done_with, BATCHES_PER_PASS)):
            with locked(BatchRecord, [each.pk for each in records], is_old) as rows:
                moves = Moves()  # Each reminder has a dispatcher delete the members' ties.
                for batch_id in rows.values_list("batch_id", flat=True):
                    moves.reminders[key_of(batch_id)] = 0
                moves.finish()
                count += rows.delete()[0]
    return 0.1 if count >= BATCHES_PER_PASS else PRUNE_EVERY


def _is_needed(record: BatchRecord) -> bool:
    """By a callback that may yet run, or by a failed member that may be retried."""
    callbacks = [each["job_id"] for each in json.loads(record.callbacks).values()]
    states = JobRecord.objects.filter(job_id__in=callbacks).values_list("state", flat=True)
    if set(states) - {State.FINISHED, State.DISCARDED}:
        return True
    has_a_row = Exists(JobRecord.objects.filter(job_id=OuterRef("job_id")))
    failed = Tie.objects.filter(flow_key=key_of(str(record.batch_id)), status=Tie.FAILED)
    return bool(record.failed) and failed.filter(has_a_row).exists()
