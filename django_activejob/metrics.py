"""What the metrics view says. It is all read from the job tables and brokers, so any web process
gives the same answer."""
from itertools import accumulate
from typing import Any, Iterable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector, CollectorRegistry
from prometheus_client.utils import floatToGoString

from django_activejob import operations
from django_activejob.models import State
from django_activejob.models.run_count import BANDS

OUTCOMES = {
    State.FINISHED: "finished",
    State.RETRYING: "retried",
    State.FAILED: "failed",
    State.DISCARDED: "discarded",
}


def registry() -> CollectorRegistry:
    """Not the global one, which has the metrics of the web process itself."""
    own = CollectorRegistry()
    own.register(_Collector())
    return own


class _Collector(Collector):
    def collect(self) -> Iterator[Any]:
        status = operations.Status()
        yield from _of_jobs(status)
        yield from _of_workers(status)
        yield from _of_runs()


def _of_jobs(status: operations.Status) -> Iterator[Any]:
    """What is unknown is left out, since a zero would silence an alert."""
    is_down = bool(status.brokers.outages)
    unknown = (State.QUEUED, State.SCHEDULED) if is_down else ()
    counts = ((state, n) for state, n in status.counts.items() if state not in unknown)
    known = [queue for queue in status.queues if queue.is_known]
    yield _gauge("jobs", "Jobs in each state.", "state", counts)
    depths = ((queue.name, queue.queued) for queue in known)
    yield _gauge("queue_depth", "Jobs that are due.", "queue", depths)
    ages = ((q.name, q.seconds_waited) for q in known if q.oldest_due_at or not q.queued)
    yield _gauge("queue_oldest_due_seconds", "The longest wait of a due job.", "queue", ages)
    pauses = ((queue.name, bool(queue.pause)) for queue in status.queues)
    yield _gauge("queue_paused", "Whether the queue is paused.", "queue", pauses)
    yield GaugeMetricFamily("activejob_brokers_up", "Whether every broker answered.", not is_down)


def _of_workers(status: operations.Status) -> Iterator[Any]:
    workers = [worker for worker in status.workers if worker.queues]
    threads = sum(worker.threads for worker in workers)
    yield GaugeMetricFamily("activejob_workers", "Live processes that run jobs.", len(workers))
    yield GaugeMetricFamily("activejob_worker_threads", "Jobs that they can run at once.", threads)


def _of_runs() -> Iterator[Any]:
    counter = CounterMetricFamily("activejob_runs", "Ended runs.", labels=["job_class", "outcome"])
    histogram = HistogramMetricFamily(
        "activejob_run_duration_seconds", "How long runs took.", labels=["job_class"]
    )
    for name, runs in sorted(operations.runs_ever().items()):
        for state, outcome in OUTCOMES.items():
            counter.add_metric([name, outcome], runs.by_outcome[state])
        buckets = list(zip(map(floatToGoString, BANDS), accumulate(runs.by_band)))
        histogram.add_metric([name], buckets, sum(runs.seconds_by_band))
    yield from (counter, histogram)


def _gauge(name: str, text: str, label: str, values: Iterable[tuple[str, float]]) -> Any:
    family = GaugeMetricFamily(f"activejob_{name}", text, labels=[label])
    for key, value in values:
        family.add_metric([key], value)
    return family
