"""Delete old batches. One whose failed members can still be retried is kept."""
from itertools import islice

from django.db.models import Exists, OuterRef, Q

from django_activejob import conf
from django_activejob.batching import MOST_PARAMETERS
from django_activejob.core import clock
from django_activejob.flow.batches.block import key_of
from django_activejob.flow.ties.moves import Moves
from django_activejob.models import BatchRecord, JobRecord, Tie
from django_activejob.models.locking import locked

_KEPT_FOR = {
    BatchRecord.State.SUCCEEDED: "KEEP_FINISHED",
    BatchRecord.State.FAILED: "KEEP_DISCARDED",
}


def prune() -> bool:
    """One pass. Returns true if there may be more."""
    count = 0
    for state, option in _KEPT_FOR.items():
        is_old = Q(state=state, finished_at__lt=clock.now() - conf.get(option))
        old = BatchRecord.objects.filter(is_old).values_list("pk", "batch_id")
        done_with = (
            pk
            for pk, batch_id in old
            if state == BatchRecord.State.SUCCEEDED or not _may_go_on(str(batch_id))
        )
        if pks := list(islice(done_with, MOST_PARAMETERS)):
            with locked(BatchRecord, pks, is_old) as rows:
                moves = Moves()  # Each reminder has a dispatcher delete the members' ties.
                moves.reminders = {
                    key_of(each): 0 for each in rows.values_list("batch_id", flat=True)
                }
                moves.finish()
                count += rows.delete()[0]
    return count >= MOST_PARAMETERS


def _may_go_on(batch_id: str) -> bool:
    has_a_row = Exists(JobRecord.objects.filter(job_id=OuterRef("job_id")))
    return Tie.objects.filter(has_a_row, flow_key=key_of(batch_id), status=Tie.FAILED).exists()
