"""From what a queue delivered to an outcome, even when it is no job that this process can run."""
from typing import Any, Mapping

from django_activejob.core import deserializing, events, execution, failures, payloads
from django_activejob.core.job import ApplicationJob
from django_activejob.core.outcome import Outcome, State
from django_activejob.errors import ForeignEntry, MalformedJob, UnreadableJob

UNKNOWN_CLASS = "(unknown)"


def receive(data: object, overrides: Mapping[str, Any]) -> ApplicationJob:
    """The job, or a stand-in that knows why it cannot run.

    ``overrides`` are fields that the job's row holds newer values of.
    """
    try:
        payload = deserializing.parse(data)
    except MalformedJob as error:
        return _stand_in(deserializing.parse({"job_class": UNKNOWN_CLASS, **overrides}), error)
    payload.update(overrides)
    return from_payload(payload)


def from_payload(payload: payloads.Payload) -> ApplicationJob:
    if payloads.FOREIGN_ENTRY in payload:
        return _stand_in(payload, ForeignEntry(payload.get("reason") or "It is no job."))
    try:
        return deserializing.read(payload)
    except UnreadableJob as error:
        return _stand_in(payload, error)


def run(job: ApplicationJob, perform: execution.Performer) -> Outcome:
    if job._load_error is not None:
        return turn_away(job, job._load_error)
    if hasattr(job, "perform"):
        return execution.run(job, perform)
    reason = (
        f"{job.job_name} has no perform method here. If another program runs it, "
        "leave its queue out of this worker's --queues."
    )
    return turn_away(job, UnreadableJob(reason))


def turn_away(job: ApplicationJob, error: Exception) -> Outcome:
    """Fail what is no job. Postpone what other code may be able to deal with."""
    job = _stand_in(payloads.of(job), error)
    job.executions += 1
    if isinstance(error, MalformedJob):
        outcome = Outcome(job, State.FAILED, error=error)
    else:
        outcome = failures.handle(job, error, may_retry=True)
    events.ended(outcome)
    return outcome


def _stand_in(payload: payloads.Payload, error: Exception) -> ApplicationJob:
    job = deserializing.attach(payload, ApplicationJob())
    job.job_name = payload["job_class"]
    job._load_error = error
    return job
