"""Give a row to a job that came from a broker with none, to store what its run comes to."""
from datetime import datetime
from typing import Sequence

from django.db.models import Q

from django_activejob.adapters.database import inserting
from django_activejob.adapters.storing import receipts
from django_activejob.adapters.storing.receipts import HOLD_COLUMNS, Hold, Receipt
from django_activejob.core import clock, payloads
from django_activejob.core.outcome import State
from django_activejob.core.payloads import Payload
from django_activejob.models import JobRecord, bulk
from django_activejob.models.base import job_connection, job_transaction
from django_activejob.models.locking import unplanned

_QUEUED = {"state": State.QUEUED, "worker": None, "started_at": None}
_ADOPTED = {"state": State.RUNNING, "worker": JobRecord.ELSEWHERE, "delivery": JobRecord.ADOPTED}


def store(payload: Payload, receipt: Receipt, text: str | None = None) -> bool:
    """False if another delivery came first. ``text`` is what came, if that was no payload."""
    return bool(store_all([(payload, receipt)], text))


def store_all(outcomes: Sequence[tuple[Payload, Receipt]], text: str | None = None) -> int:
    """Returns how many were the first delivery of their job to end.

    A sender may still have a row for one, which it is about to delete or to send again. So each
    gets such a row, unless it has one, and is then stored through it.
    """
    left = {receipts.as_uuid(each[0]["job_id"]).hex: each for each in reversed(outcomes)}
    stored = 0
    with job_transaction():
        while left:  # Again only if a sender deleted its row in between.
            rows = [_row_for(job_id, left[job_id][0], text) for job_id in reversed(left)]
            inserting.insert_unsent(rows, leased_until=None)
            stored += receipts.store(_take_senders_rows(left))
    return stored


def keep_waiting(payload: Payload) -> None:
    """The job keeps its place in the queue, and loses this row once it has been sent again."""
    since = _enqueued_at(payload) or clock.now()
    store(payload, Receipt({**_QUEUED, "enqueued_at": since, "scheduled_at": since}))


def put_back_if_adopted(payload: Payload) -> bool:
    """True if the job was given a row while it ran, so that its message can be dropped."""
    row = JobRecord.objects.filter(job_id=receipts.as_uuid(payload["job_id"]))
    return bool(row.filter(unplanned(Q(**_ADOPTED))).update(**_QUEUED))


def _take_senders_rows(left: dict[str, tuple[Payload, Receipt]]) -> list[tuple[Hold, Receipt]]:
    """Removes from ``left`` each that has any row."""
    columns = ["job_id", "deaths", "state", "delivery", *HOLD_COLUMNS]
    taken = []
    for job_id, deaths, state, delivery, *found in bulk.lock(JobRecord, "job_id", [*left], columns):
        payload, receipt = left.pop(str(job_id).replace("-", ""))
        hold, changes = Hold(*found), {"executions": payload["executions"], **receipt.changes}
        is_unsent = (hold.worker or 0) < JobRecord.ELSEWHERE and not hold.executions
        if is_unsent and deaths is None:
            if "state" not in changes:  # The run is still going on.
                changes.update(_ADOPTED, started_at=clock.now())
        elif (state, hold.worker, delivery) != tuple(_ADOPTED.values()):
            continue
        taken.append((hold, receipt._replace(changes=changes)))
    return taken


def _row_for(job_id: str, payload: Payload, text: str | None) -> inserting.Row:
    now = clock.now()
    texts = {
        "job_class": payload["job_class"],
        "queue_name": payload["queue_name"],
        "payload": receipts.as_text(payload) if text is None else text,
    }
    return inserting.Row(
        job_id=job_id,
        priority=payload["priority"],
        state=State.QUEUED.value,
        enqueued_at=_enqueued_at(payload) or now,
        scheduled_at=now,
        **bulk.for_columns(JobRecord, texts, job_connection()),
    )


def _enqueued_at(payload: Payload) -> datetime | None:
    try:
        return payloads.read_time(payload.get("enqueued_at"))
    except (ValueError, OverflowError):
        return None
