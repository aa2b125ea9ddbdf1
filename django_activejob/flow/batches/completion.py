"""See how far a batch has got, and enqueue the callbacks whose time has come."""
import json
from collections import defaultdict
from datetime import timedelta
from functools import partial
from typing import Any, Collection

from django.db.models import Count

from django_activejob.arguments import wire
from django_activejob.batching import MOST_PARAMETERS
from django_activejob.core import clock, events, payloads, receiving
from django_activejob.core.transactions import Commit
from django_activejob.flow.batches.batch import Counts
from django_activejob.flow.ties.entering import enter
from django_activejob.flow.ties.moves import Moves
from django_activejob.models import BatchRecord, Tie, bulk, tie_queries
from django_activejob.models.base import job_connection

_FIELDS = {Tie.HOLDING: "pending", Tie.SUCCEEDED: "succeeded", Tie.FAILED: "failed"}
# By whether any member is pending, and whether any has failed.
_STATES = {
    (True, False): BatchRecord.State.RUNNING,
    (True, True): BatchRecord.State.FAILING,
    (False, False): BatchRecord.State.SUCCEEDED,
    (False, True): BatchRecord.State.FAILED,
}


def conclude(wanted: Collection[str], moves: Moves) -> None:
    """Under the batches' latches, so that each callback is enqueued once."""
    for key in wanted:
        is_pending, has_failed = tie_queries.has_statuses(key, Tie.HOLDING, Tie.FAILED)
        row, state = BatchRecord.objects.filter(batch_id=key[1:]), _STATES[is_pending, has_failed]
        if not (stored := list(row.values_list("state", flat=True))):
            _forget_members(key, moves)
        elif stored != [state] or not is_pending:
            changes: dict[str, Any] = {"state": state, "finished_at": None}
            if not is_pending:
                _, succeeded, failed = count_members([key])[key]
                changes.update(finished_at=clock.now(), succeeded=succeeded, failed=failed)
            due = Counts(pending=is_pending, failed=has_failed).events
            row.update(
                **changes, **_fire(due, *row.values_list("callbacks", "unfired").get(), moves)
            )


def count_members(batch_keys: Collection[str]) -> dict[str, Counts]:
    counts: dict[str, Counts] = defaultdict(Counts)
    members = Tie.objects.filter(flow_key__in=batch_keys).values_list("flow_key", "status")
    for key, status, number in members.annotate(number=Count("*")).order_by():
        counts[key] = counts[key]._replace(**{_FIELDS[status]: number})
    return counts


def _fire(due: list[str], callbacks: str, unfired: str, moves: Moves) -> dict[str, str]:
    labels, waiting, now = json.loads(callbacks), wire.loads(unfired), clock.now()
    for event in filter(waiting.__contains__, due):
        payload, wait = waiting.pop(event)
        payload["enqueued_at"] = payloads.write_time(now)
        if wait:
            payload["scheduled_at"] = payloads.write_time(now + timedelta(seconds=wait))
        enter([payload], moves)
        labels[event]["is_enqueued"] = True
        Commit([job_connection()], then=partial(_tell_of, payload))
    return {"callbacks": json.dumps(labels), "unfired": wire.dumps(waiting)}


def _tell_of(payload: payloads.Payload) -> None:
    events.enqueued(receiving.from_payload(payload))


def _forget_members(key: str, moves: Moves) -> None:
    """Of a batch that has been pruned, a stretch at a time."""
    ended = Tie.objects.filter(flow_key=key, status__gt=Tie.HOLDING)
    if pks := list(ended.values_list("pk", flat=True)[:MOST_PARAMETERS]):
        bulk.delete(Tie, pks)
        moves.reminders[key] = 0
