"""Tell everyone which jobs are running here. A start writes nothing, so this looks each second."""
import json
import secrets
import time
from typing import NamedTuple, Sequence

from django_activejob.adapters.storing.receipts import as_uuid
from django_activejob.core.payloads import Payload
from django_activejob.core.registry import LONGEST_JOB_NAME
from django_activejob.models import RunReport
from django_activejob.models.worker_record import DatabaseClock

REPORT_EVERY = 1.0
RENEW_EVERY, REPORT_LASTS = 4, 12


class Label(NamedTuple):
    """What names a job."""

    job_id: str
    job_class: str
    queue_name: str
    is_ours: bool = True  # Or else it is the broker's own, and goes by the broker's id.

    @classmethod
    def of(cls, payload: Payload) -> "Label":
        names = (payload[key][:LONGEST_JOB_NAME] for key in ("job_class", "queue_name"))
        return cls(str(as_uuid(payload["job_id"])), *names)


class Run(NamedTuple):
    job: Label
    began: float  # In seconds since 1970.
    process: str  # Its host and id.
    worker: int | None  # None outside a ``runjobs``.


class RunReporter:
    def __init__(self) -> None:
        self.reported: Sequence[Run] = []
        self._id = secrets.randbits(62)
        self._renew_from = 0.0

    def report(self, runs: Sequence[Run]) -> None:
        if runs == self.reported and (not runs or time.monotonic() < self._renew_from):
            return
        row = RunReport.objects.filter(pk=self._id)
        values = {"runs": json.dumps(runs), "expires": DatabaseClock() + REPORT_LASTS}
        if not runs:
            row.delete()
        elif not (self.reported and row.update(**values)):
            RunReport.objects.bulk_create([RunReport(self._id, **values)], ignore_conflicts=True)
        self.reported, self._renew_from = runs, time.monotonic() + RENEW_EVERY


def reported_runs() -> list[Run]:
    """Of all hosts, the longest first."""
    texts = RunReport.objects.filter(expires__gt=DatabaseClock()).values_list("runs", flat=True)
    runs = (Run(Label(*job), *rest) for text in texts for job, *rest in json.loads(text))
    return sorted(runs, key=lambda run: run.began)
