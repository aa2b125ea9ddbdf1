"""Run a job for a consumer other than our own worker."""
import time
from contextlib import suppress
from functools import partial
from typing import Any, Callable, TypeVar

from django import db

from django_activejob.adapters.connections.between_jobs import ThreadConnections
from django_activejob.adapters.database import recovery
from django_activejob.adapters.running import delivery
from django_activejob.adapters.running.consumer_monitor import consumer_monitor
from django_activejob.adapters.storing import adoption, receipts
from django_activejob.adapters.storing.receipts import Hold, Receipt, receipt_for
from django_activejob.core import clock, events, locale, payloads, receiving
from django_activejob.core.job import ApplicationJob
from django_activejob.core.outcome import Outcome, State
from django_activejob.errors import MalformedJob
from django_activejob.models import JobRecord
from django_activejob.models.base import job_connection
from django_activejob.text import in_one_line, shorten

T = TypeVar("T")

TRY_THE_DATABASE_EVERY = 0.5
# Escaped and quoted, a character can take eleven bytes of MySQL's packet.
LONGEST_MALFORMED_TEXT = 900_000


@locale.preserved()
def execute(
    data: Any,
    write: Callable[[Callable[[], Any]], Any] = lambda step: step(),
    is_stopping: Callable[[], bool] = lambda: False,
) -> None:
    """``ApplicationJob.execute``. Each step that writes the job's row is passed to ``write``.

    ``is_stopping`` is asked at each of the job's checkpoints, so it must be cheap.
    """
    job = receiving.receive(data, overrides={})
    payload, host = payloads.of(job), consumer_monitor()
    if host.is_paused(payload["queue_name"]) and not _is_malformed(job):
        write(lambda: _keep_until_resumed(payload))
        return
    runner = delivery.Runner.for_this_thread(ThreadConnections(), host.tally, is_stopping)
    outcome: Outcome | None
    if not payload.get(payloads.HAS_RECORD):
        store = _into_a_new_row(job, data)
        with host.monitoring(job, runner.canceller):
            outcome = delivery.run(job, store, runner)
        outcome = None if outcome and delivery.is_plain_finish(outcome) else outcome
    elif record := write(lambda: _start(job)):
        store = partial(
            receipts.store_through, Hold(record.pk, JobRecord.ELSEWHERE, job.executions)
        )
        verdict = recovery.verdict_on(job.job_id, record.deaths, record.counters)
        with host.monitoring(job, runner.canceller):
            outcome = delivery.run_unless(verdict, job, store, runner)
    else:
        events.warn(job, "superseded", "Skipped %s: it has been run or discarded already")
        return
    if outcome:
        receipt = receipt_for(outcome)
        write(lambda: receipts.in_any_encoding(lambda encoded: store(encoded(receipt))))


def patiently(step: Callable[[], T]) -> T:
    """Wait for the job tables, where giving up would lose an outcome or repeat a run."""
    has_said_so = False
    while True:
        try:
            return step()
        except db.Error as error:
            if not has_said_so:
                events.logger.warning("Waiting for the job tables: %s", in_one_line(error))
            has_said_so = True
            with suppress(db.Error):
                job_connection().close()
            time.sleep(TRY_THE_DATABASE_EVERY)


def _is_malformed(job: ApplicationJob) -> bool:
    return type(job._load_error) is MalformedJob


def _keep_until_resumed(payload: payloads.Payload) -> None:
    """As a queued row, which no dispatcher sends while its queue is paused."""
    if payload.get(payloads.HAS_RECORD):
        recovery.row_open_to(payload).update(state=State.QUEUED, worker=None, started_at=None)
    else:
        adoption.keep_waiting(payload)


def _into_a_new_row(job: ApplicationJob, data: Any) -> Callable[[Receipt], bool]:
    text = shorten(receipts.as_text(data), LONGEST_MALFORMED_TEXT) if _is_malformed(job) else None
    return partial(adoption.store, dict(payloads.of(job)), text=text)


def _start(job: ApplicationJob) -> JobRecord | None:
    row = recovery.row_open_to(payloads.of(job))
    started = {"state": State.RUNNING, "worker": JobRecord.ELSEWHERE, "started_at": clock.now()}
    if row.update(**started, delivery=payloads.of(job)[payloads.HAS_RECORD]):
        return row.only("deaths", "counters").first()
    return None
