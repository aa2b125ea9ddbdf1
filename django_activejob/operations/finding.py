"""Pick out jobs by what a person typed."""
import uuid

from django.db.models import Q, QuerySet

from django_activejob.core.queues import with_prefix
from django_activejob.models import JobRecord, State
from django_activejob.models.base import job_connection
from django_activejob.models.fields import text_for_column
from django_activejob.models.job_record import READY_ORDER
from django_activejob.text import did_you_mean, printable, quoted

_ORDERS: dict[str, tuple[str, ...]] = {
    State.SCHEDULED: ("finished_at", "scheduled_at"),
    State.RETRYING: ("finished_at", "scheduled_at"),
    State.QUEUED: READY_ORDER,
    State.FINISHED: ("-finished_at",),
    State.FAILED: ("-finished_at",),
    State.DISCARDED: ("-finished_at",),
}


class NotFound(LookupError):
    """What was typed names no job or state. The text says why."""


def find(job_id: str) -> JobRecord:
    """Takes an id in any case, with or without hyphens."""
    parsed = _as_job_id(job_id)
    if parsed is None:
        raise NotFound(f"{quoted(job_id)} is not a job id. Copy one from `manage.py jobs list`.")
    try:
        return JobRecord.objects.get(job_id=parsed)
    except JobRecord.DoesNotExist:
        raise NotFound(f"There is no job {parsed}. It may have ended and been pruned.") from None


def matching(
    state: str | None = None,
    queue: str | None = None,
    job: str | None = None,
    error: str | None = None,
) -> QuerySet:
    """``job`` is a job's name or its last part. ``error`` is any part of the class or message."""
    if any(text is not None and not text.strip() for text in (state, queue, job, error)):
        raise NotFound("A filter is empty, as an unset shell variable would be. Fill or remove it.")
    records = JobRecord.objects.all()
    if state is not None:
        records = records.filter(state=state_named(state))
    if queue is not None:
        records = records.filter(queue_name__in=[queue.strip(), with_prefix(queue.strip())])
    if job is not None:
        name = _as_stored(job)
        records = records.filter(Q(job_class__iexact=name) | Q(job_class__iendswith=f".{name}"))
    if error is not None:
        records = records.filter(_error_contains(_as_stored(error)))
    return records


def search(records: QuerySet, text: str) -> QuerySet:
    """By job id, class or error. Never by arguments, or it would let people guess masked ones."""
    if job_id := _as_job_id(text):
        return records.filter(job_id=job_id)
    for word in map(_as_stored, text.split()[:20]):
        records = records.filter(
            Q(job_class__icontains=word) | _error_contains(word) | _job_id_starts_with(word)
        )
    return records


def in_useful_order(state: str | None) -> tuple[str, ...]:
    """Waiting jobs by who is next, ended ones by who was last, and others newest first."""
    return _ORDERS.get((state or "").strip().lower(), ("-pk",))


def _as_stored(text: str) -> str:
    return text_for_column(printable(text.strip()), job_connection())


def _error_contains(text: str) -> Q:
    return Q(error_class__icontains=text) | Q(error_message__icontains=text)


def _job_id_starts_with(text: str) -> Q:
    digits = text.replace("-", "")
    first, last = (_as_job_id(digits.ljust(32, filler)) for filler in "0f")
    return Q(job_id__range=(first, last)) if first and len(digits) >= 4 else Q()


def _as_job_id(text: str) -> uuid.UUID | None:
    try:
        return uuid.UUID("".join(text.split()))
    except ValueError:
        return None


def state_named(text: str) -> str:
    state = text.strip().lower()
    if state not in State.values:
        raise NotFound(
            f"{quoted(text)} is not a state.{did_you_mean(state, State.values)} "
            f"The states are {', '.join(State.values)}."
        )
    return state
