"""How many jobs wait, where, and who is there to run them."""
from datetime import datetime
from typing import NamedTuple

from django.db.models import Count, Min

from django_activejob.models import JobRecord, State, WorkerRecord


class QueueDepth(NamedTuple):
    name: str
    queued: int
    oldest_due_at: datetime


def counts_by_state() -> dict[str, int]:
    counted = JobRecord.objects.values_list("state").annotate(jobs=Count("*")).order_by()
    return {**dict.fromkeys(State.values, 0), **dict(counted)}


def queue_depths() -> list[QueueDepth]:
    by_queue = JobRecord.objects.filter(state=State.QUEUED).values_list("queue_name")
    depths = by_queue.annotate(queued=Count("*"), oldest=Min("scheduled_at"))
    return list(map(QueueDepth._make, depths.order_by("queue_name")))


def live_workers() -> list[WorkerRecord]:
    return list(WorkerRecord.objects.filter(WorkerRecord.is_alive()).order_by("hostname", "pid"))
