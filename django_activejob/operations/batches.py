"""The batches, how far each has got, and which of its members have failed."""
import json
from typing import NamedTuple, Sequence

from django.db.models import QuerySet

from django_activejob.flow import keys
from django_activejob.flow.batches.batch import Counts
from django_activejob.flow.batches.block import key_of
from django_activejob.flow.batches.completion import count_members
from django_activejob.models import BatchRecord, JobRecord, State, Tie

BATCHES_PER_PAGE = 20
MOST_MEMBERS_SHOWN = 50


class Callback(NamedTuple):
    event: str
    job_class: str
    job_id: str
    is_enqueued: bool
    state: State | None  # None if it has no row.


class BatchStatus(NamedTuple):
    record: BatchRecord
    counts: Counts

    def callbacks(self) -> list[Callback]:
        labels = json.loads(self.record.callbacks)
        rows = JobRecord.objects.filter(job_id__in=[each["job_id"] for each in labels.values()])
        states = {
            str(job_id): State(state) for job_id, state in rows.values_list("job_id", "state")
        }
        return [Callback(e, **each, state=states.get(each["job_id"])) for e, each in labels.items()]

    def failed_members(self) -> QuerySet:
        """Those that still have a row."""
        return JobRecord.objects.filter(job_id__in=self._members(Tie.FAILED))

    def first_failed(self) -> list[JobRecord]:
        return self._first(Tie.FAILED)

    def first_pending(self) -> list[JobRecord]:
        return self._first(Tie.HOLDING)

    def _members(self, status: int) -> QuerySet:
        ties = Tie.objects.filter(flow_key=key_of(str(self.record.batch_id)), status=status)
        return ties.values_list("job_id", flat=True)

    def _first(self, status: int) -> list[JobRecord]:
        job_ids = list(self._members(status).order_by("priority", "id")[:MOST_MEMBERS_SHOWN])
        rows = JobRecord.objects.filter(job_id__in=job_ids).order_by("pk")
        return list(rows.defer("payload", "encoded_result"))


def batches(states: Sequence[str], before: int | None) -> list[BatchStatus]:
    """The newest first, and one more than a page holds if there are more."""
    rows = _records().filter(state__in=states) if states else _records()
    rows = rows.filter(pk__lt=before) if before else rows
    return _with_counts(list(rows.order_by("-pk")[: BATCHES_PER_PAGE + 1]))


def batch_status(batch_id: str) -> BatchStatus | None:
    return next(iter(_with_counts(list(_records().filter(batch_id=batch_id)))), None)


def batch_of(record: JobRecord) -> BatchRecord | None:
    its_keys = Tie.objects.filter(job_id=record.job_id).values_list("flow_key", flat=True)
    return _records().filter(batch_id__in=[k[1:] for k in its_keys if k[0] == keys.BATCH]).first()


def _records() -> QuerySet:
    return BatchRecord.objects.defer("unfired")


def _with_counts(records: list[BatchRecord]) -> list[BatchStatus]:
    live = {each.pk: key_of(str(each.batch_id)) for each in records if not each.finished_at}
    counted = count_members(list(live.values()))
    return [
        BatchStatus(r, counted[live[r.pk]] if r.pk in live else Counts(0, r.succeeded, r.failed))
        for r in records
    ]
