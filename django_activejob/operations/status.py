"""How many jobs wait, where, and who is there to run them."""
from datetime import datetime
from itertools import groupby
from operator import attrgetter

from django.db.models import Count, Min

from django_activejob.adapters.choice import brokers_in_use
from django_activejob.adapters.sources import QueueDepth
from django_activejob.core import clock
from django_activejob.errors import BrokerUnavailable
from django_activejob.models import JobRecord, State, WorkerRecord


def counts_by_state() -> dict[str, int]:
    counted = JobRecord.objects.values_list("state").annotate(jobs=Count("*")).order_by()
    return {**dict.fromkeys(State.values, 0), **dict(counted)}


def queue_depths() -> tuple[list[QueueDepth], list[str]]:
    """In the database and in Redis together, with the reason for each Redis that is left out."""
    in_brokers, outages = broker_depths()
    names = [each.name for each in in_brokers]
    queued = JobRecord.objects.filter(state=State.QUEUED)
    by_queue = queued.exclude(worker=JobRecord.ELSEWHERE, queue_name__in=names).values_list(
        "queue_name"
    )
    in_rows = by_queue.annotate(queued=Count("*"), oldest=Min("scheduled_at")).order_by()
    depths = sorted([*in_brokers, *map(QueueDepth._make, in_rows)], key=attrgetter("name"))
    return [_sum(name, list(parts)) for name, parts in groupby(depths, attrgetter("name"))], outages


def broker_depths() -> tuple[list[QueueDepth], list[str]]:
    depths, outages = [], []
    for source in (source for adapter in brokers_in_use() for source in adapter.sources()):
        try:
            depths += source.depths()
        except BrokerUnavailable as error:
            outages.append(str(error))
    return depths, outages


def live_workers() -> list[WorkerRecord]:
    return list(WorkerRecord.objects.filter(WorkerRecord.is_alive()).order_by("hostname", "pid"))


def _sum(name: str, parts: list[QueueDepth]) -> QueueDepth:
    times: list[datetime] = [
        clock.to_utc(each.oldest_due_at) for each in parts if each.oldest_due_at
    ]
    return QueueDepth(name, sum(each.queued for each in parts), min(times, default=None))
