"""Write the rows and the ties of new jobs. None of it waits for another transaction."""
from typing import Any, Sequence

from django_activejob.adapters.choice import adapter_for, stays_in_a_row
from django_activejob.adapters.database import inserting
from django_activejob.core.payloads import Payload, read_time
from django_activejob.flow import keys
from django_activejob.flow.ties.moves import Moves
from django_activejob.models import State, Tie, bulk


def enter(payloads: Sequence[Payload], moves: Moves) -> None:
    own: list[inserting.Row] = []
    for_brokers: list[inserting.Row] = []
    ties: list[dict[str, Any]] = []
    is_own = {
        name: stays_in_a_row(adapter_for(name)) for name in {p["job_class"] for p in payloads}
    }
    for payload in payloads:
        times = map(read_time, (payload["enqueued_at"], payload["scheduled_at"]))
        row, bounds = inserting.row_for(payload, *times), keys.keys_in(payload)
        if first := _first_to_wait_for(bounds, is_due=row.state == State.QUEUED):
            row = row._replace(state=State.BLOCKED.value)
            moves.reminders[first] = bounds[first]
        elif row.state == State.QUEUED and not is_own[row.job_class]:
            moves.for_brokers.append(row.job_id)
        (own if is_own[row.job_class] else for_brokers).append(row)
        for key, bound in bounds.items():
            status = Tie.WAITING if key == first else _AT_FIRST.get(key[0], Tie.IDLE)
            ties.append(tie_for(row.job_id, key, bound, status, row.priority))
    if own:
        inserting.insert(own)
    if for_brokers:
        inserting.insert_unsent(for_brokers, leased_until=None)
    bulk.insert(Tie, ties, are_plain=True)


_AT_FIRST = {keys.BATCH: Tie.HOLDING, keys.SCHEDULE: Tie.HOLDING}


def tie_for(job_id: str, key: str, bound: float, status: int, priority: int) -> dict[str, Any]:
    return dict(job_id=job_id, flow_key=key, bound=bound, status=status, priority=priority)


def _first_to_wait_for(its_keys: dict[str, float], is_due: bool) -> str | None:
    twin = next((key for key in its_keys if key[0] in keys.TWINS), None)
    return twin or min((key for key in its_keys if is_due and key[0] in keys.LIMITS), default=None)
