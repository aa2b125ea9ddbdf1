"""Jobs with keys on the inline and the test adapter. Only a recorded job can be a twin."""
from datetime import datetime, timezone
from typing import Any, Callable

from django_activejob.adapters.test import Entry, TestAdapter
from django_activejob.core import payloads, sending
from django_activejob.core.hooks import Jobs
from django_activejob.core.job import ApplicationJob
from django_activejob.flow import keys
from django_activejob.flow.uniqueness import NO_DEADLINE


def send(
    adapter: Any, jobs: Jobs, on_drop: Callable[[ApplicationJob, ApplicationJob], None]
) -> Jobs:
    """``on_drop`` gets a job that will not run, and the twin that stands for it."""
    kept = []
    for job in jobs:
        if not (key := isinstance(adapter, TestAdapter) and _twin_key(job)):
            sending.send_to(adapter, [job])
        elif (twins := _twins_of(adapter, key)) and key[0] != keys.DEBOUNCE:
            on_drop(job, twins[0].job)
            continue
        else:
            for twin in twins:
                _keep_the_deadline(key, twin.job, job)
                on_drop(twin.job, job)
            entry = adapter.record(job, key)
            for twin in twins:
                twin.replaced_by = entry
        kept.append(job)
    return kept


def _twins_of(adapter: TestAdapter, key: str) -> list[Entry]:
    until_finished = key[0] == keys.UNTIL_FINISHED
    return [entry for entry in adapter.with_key(key) if until_finished or not entry.has_started]


def _twin_key(job: ApplicationJob) -> str:
    return next((key for key in keys.keys_in(payloads.of(job)) if key[0] in keys.TWINS), "")


def _keep_the_deadline(key: str, twin: ApplicationJob, job: ApplicationJob) -> None:
    if (bound := keys.keys_in(payloads.of(twin))[key]) != NO_DEADLINE and job.scheduled_at:
        keys.add_key(job, key, bound)
        job.scheduled_at = min(job.scheduled_at, datetime.fromtimestamp(bound, timezone.utc))
        payloads.of(job)["scheduled_at"] = payloads.write_time(job.scheduled_at)
