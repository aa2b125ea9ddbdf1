"""All that may be shown of one job. Nothing in its payload is loaded or built."""
import json
from typing import Any, NamedTuple

from django_activejob.arguments.preview import Previewer
from django_activejob.core import payloads, registry
from django_activejob.core.privacy import Argument, Contents
from django_activejob.errors import MalformedJob, UnreadableJob
from django_activejob.models import Attempt, JobRecord
from django_activejob.text import printable, shorten

MOST_ATTEMPTS_SHOWN = 50
LONGEST_RAW_TEXT_SHOWN = 20_000


class Details(NamedTuple):
    arguments: list[Argument]
    metadata: Any
    result: Any
    locale: str | None
    timezone: str | None
    attempts: list[Attempt]  # The latest first.
    attempt_count: int
    raw_text: str | None  # Of what is no job of ours. Nothing in it is masked.


def details_of(record: JobRecord) -> Details:
    try:
        payload = payloads.parse(record.payload)
        raw_text = payload.get(payloads.FOREIGN_ENTRY, payload.get(payloads.RAW_TEXT))
    except MalformedJob:
        payload, raw_text = payloads.parse({"job_class": record.job_class}), record.payload
    try:
        cls = registry.find(payload["job_class"], payload.get("job_module"))
    except UnreadableJob:
        cls = None
    contents = Contents(payload, cls)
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
        raw_text=printable(shorten(str(raw_text), LONGEST_RAW_TEXT_SHOWN)) if raw_text else None,
    )


def _previewer() -> Previewer:
    return Previewer(values=500, characters=1000)
