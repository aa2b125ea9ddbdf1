"""Pick out jobs by what a person typed."""
import uuid

from django.db.models import Q, QuerySet
from django.db.models.functions import Lower

from django_activejob.adapters.monitoring.running_jobs import reported_runs
from django_activejob.core.queues import with_prefix
from django_activejob.models import JobRecord, State
from django_activejob.models.base import job_connection
from django_activejob.models.fields import text_for_column
from django_activejob.text import did_you_mean, one_line, printable, quoted

# What comes along when a word is copied from a sentence.
_PUNCTUATION = "\"'`“”‘’.,:;()[]<>…"


class NotFound(LookupError):
    """What was typed names no job or state. The text says why."""


class HasNoRow(NotFound):
    """The job came straight from a broker, and is running."""


def job_id_in(text: str) -> str:
    """Takes an id in any case, with or without hyphens, or the start of one as the admin shows."""
    if parsed := _as_job_id(text):
        return str(parsed)
    if (span := _ids_starting_with(text)) is None:
        raise NotFound(f"{quoted(text)} is not a job id. Copy one from `manage.py jobs list`.")
    rows = JobRecord.objects.filter(job_id__range=span).values_list("job_id", flat=True)
    running = (run.job.job_id for run in reported_runs() if run.job.is_ours)
    found = {*map(str, rows[:2]), *(each for each in running if span[0] <= each <= span[1])}
    if len(found) != 1:
        many = f"Several jobs' ids start with {quoted(text)}. Give more of it."
        raise NotFound(many if found else f"No job's id starts with {quoted(text)}.")
    return found.pop()


def find(text: str) -> JobRecord:
    job_id = job_id_in(text)
    if record := JobRecord.objects.filter(job_id=job_id).first():
        return record
    for run in reported_runs():
        if run.job.job_id == job_id:
            raise HasNoRow(f"Job {job_id} has no row. It is running on {one_line(run.process)}.")
    raise NotFound(f"There is no job {job_id}. It may be in a broker, or have ended long ago.")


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
        records = _in_queue(records, _as_stored(queue))
    if job is not None:
        name = _as_stored(job)
        records = records.filter(Q(job_class__iexact=name) | Q(job_class__iendswith=f".{name}"))
    if error is not None:
        records = records.filter(_error_contains(_as_stored(error)))
    return records


def mentioning(text: str) -> Q:
    """Each word, in the class or the error. Not in arguments, or people could guess masked ones."""
    words = map(_as_stored, (word.strip(_PUNCTUATION) or word for word in text.split()[:20]))
    return Q(*(Q(job_class__icontains=word) | _error_contains(word) for word in words))


def having_id(text: str) -> Q | None:
    span = _ids_starting_with(text)
    return span and Q(job_id__range=span)


def _ids_starting_with(text: str) -> tuple[str, str] | None:
    """The first and the last, for eight digits or more."""
    digits = "".join(text.split()).strip(_PUNCTUATION).replace("-", "")
    first, last = (_as_job_id(digits.ljust(32, filler)) for filler in "0f")
    return (str(first), str(last)) if first and len(digits) >= 8 else None


def _in_queue(records: QuerySet, typed: str) -> QuerySet:
    """In any case, if no queue has just that name."""
    names = [typed, with_prefix(typed)]
    if (exact := records.filter(queue_name__in=names)).exists():
        return exact
    alike = records.alias(lower=Lower("queue_name")).filter(lower__in=[n.lower() for n in names])
    if len(found := sorted(alike.values_list("queue_name", flat=True).distinct())) > 1:
        raise NotFound(f"{quoted(typed)} could be {' or '.join(map(quoted, found))}. Name one.")
    return records.filter(queue_name__in=found)


def _as_stored(text: str) -> str:
    return text_for_column(printable(text.strip()), job_connection())


def _error_contains(text: str) -> Q:
    name, colon, message = text.partition(": ")  # As a traceback or a list has it.
    has_both = Q(error_class__iendswith=name, error_message__istartswith=message) if colon else Q()
    return Q(error_class__icontains=text) | Q(error_message__icontains=text) | has_both


def _as_job_id(text: str) -> uuid.UUID | None:
    try:
        return uuid.UUID("".join(text.split()).strip(_PUNCTUATION))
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
