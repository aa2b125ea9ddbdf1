"""All that may be shown of one job. Nothing in its payload is loaded or built."""
import json
from typing import Any, NamedTuple

from django_activejob.adapters.storing.receipts import as_uuid
from django_activejob.arguments.masking import mask_raw_text
from django_activejob.arguments.preview import Previewer
from django_activejob.core import deserializing, payloads
from django_activejob.core.privacy import Argument, Contents
from django_activejob.errors import MalformedJob
from django_activejob.models import Attempt, BatchRecord, JobRecord
from django_activejob.operations.batches import batch_of
from django_activejob.text import printable, shorten

MOST_ATTEMPTS_SHOWN = 50
LONGEST_RAW_TEXT_SHOWN = 20_000


class Parent(NamedTuple):
    job_id: str
    job_class: str
    has_row: bool


class Details(NamedTuple):
    arguments: list[Argument]
    metadata: Any
    result: Any
    locale: str | None
    timezone: str | None
    attempts: list[Attempt]  # The latest first.
    attempt_count: int
    raw_text: str | None  # Of what is no job of ours, so it is masked only where that is plain.
    enqueued_by: Parent | None
    progress: dict[str, int] | None  # Its keys are done and total, which may be None.
    batch: BatchRecord | None  # Of which it is a member.


def details_of(record: JobRecord) -> Details:
    try:
        payload = deserializing.parse(record.payload)
        raw_text = payload.get(payloads.FOREIGN_ENTRY, payload.get(payloads.RAW_TEXT))
    except MalformedJob:
        payload, raw_text = deserializing.parse({"job_class": record.job_class}), record.payload
    contents = Contents.of(payload)
    result = json.loads(record.encoded_result or "null")
    attempts = Attempt.objects.filter(record=record)
    return Details(
        arguments=contents.arguments(_previewer()),
        metadata=contents.metadata(_previewer()),
        result=None if result is None else contents.result(result, _previewer()),
        locale=payload.get("locale"),
        timezone=payload.get("timezone"),
        attempts=list(attempts.order_by("-pk")[:MOST_ATTEMPTS_SHOWN]),
        attempt_count=attempts.count(),
        raw_text=_shown(str(raw_text)) if raw_text else None,
        enqueued_by=_parent(payload.get(payloads.ENQUEUED_BY)),
        progress=record.progress,
        batch=batch_of(record),
    )


def _shown(raw_text: str) -> str:
    masked = mask_raw_text(raw_text[: 2 * LONGEST_RAW_TEXT_SHOWN])
    return printable(shorten(masked, LONGEST_RAW_TEXT_SHOWN))


def _parent(names: object) -> Parent | None:
    if not isinstance(names, dict):
        return None
    job_id = str(as_uuid(str(names.get("job_id"))))
    has_row = JobRecord.objects.filter(job_id=job_id).exists()
    return Parent(job_id, shorten(str(names.get("job_class")), 200), has_row)


def _previewer() -> Previewer:
    return Previewer(values=500, characters=1000)
