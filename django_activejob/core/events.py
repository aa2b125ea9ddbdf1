"""One log line and one signal for each event in a job's life."""
import logging
import traceback
from typing import TYPE_CHECKING, Any, Sequence

from django.dispatch import Signal

from django_activejob import signals
from django_activejob.core import clock
from django_activejob.core.error_reports import Reporter
from django_activejob.core.outcome import Outcome, State
from django_activejob.core.privacy import Contents
from django_activejob.errors import Abort
from django_activejob.text import one_line, shorten

if TYPE_CHECKING:
    from django_activejob.core.job import ApplicationJob

logger = logging.getLogger("django.activejob")

_SIGNALS = {
    State.FINISHED: signals.job_finished,
    State.RETRYING: signals.job_retried,
    State.DISCARDED: signals.job_discarded,
    State.FAILED: signals.job_failed,
}


def enqueued(job: "ApplicationJob") -> None:
    if logger.isEnabledFor(logging.INFO):
        when = f" for {job.scheduled_at:%Y-%m-%d %H:%M:%S} UTC" if job.scheduled_at else ""
        _log(logging.INFO, "enqueued", job, "Enqueued %s%s%s", when, _WithArguments(job))
    if signals.job_enqueued.receivers:
        _send(signals.job_enqueued, job)


def not_enqueued(job: "ApplicationJob", abort: Abort | None) -> None:
    reason = "a callback raised Abort" if abort else "an around_enqueue callback skipped it"
    _log(logging.INFO, "halted", job, "Did not enqueue %s: %s", reason)


def not_sent(jobs: Sequence["ApplicationJob"], error: Exception) -> None:
    for job in jobs:
        reporter = Reporter(job)
        # One traceback serves them all, and keeps a large batch from flooding the admins.
        level = logging.ERROR if job is jobs[0] else logging.WARNING
        _log(
            level,
            "not_sent",
            job,
            "Could not enqueue %s%s after its transaction committed: %s",
            _WithArguments(job),
            reporter.headline(error),
            exc_info=reporter.for_logging(error) if job is jobs[0] else None,
        )


def started(job: "ApplicationJob") -> None:
    if logger.isEnabledFor(logging.INFO):
        text = "Started %s, attempt %d%s"
        _log(logging.INFO, "started", job, text, job.executions, _WithArguments(job))
    if signals.job_started.receivers:
        _send(signals.job_started, job)


def ended(outcome: Outcome, caller_gets_error: bool = False) -> None:
    job, error = outcome.job, outcome.error
    if error is None and outcome.state is State.FINISHED:
        if logger.isEnabledFor(logging.INFO):
            _log_end(outcome, logging.INFO, "Finished %s in %.1f ms", outcome.duration * 1000)
    elif outcome.state is State.QUEUED:
        text = "Suspended %s at a checkpoint, since its worker is stopping"
        _log(logging.INFO, "suspended", job, text)
    else:
        _log_trouble(outcome, caller_gets_error)
    if not outcome.postponed and (signal := _SIGNALS[outcome.state]).receivers:
        _send(signal, job, error if outcome.state is not State.FINISHED else None)


def side_error(job: "ApplicationJob", event: str, source: str, error: Exception) -> None:
    """An error that does not change the job's outcome."""
    reporter = Reporter(job)
    text, exc_info = "Going on with %s, although %s raised %s", reporter.for_logging(error)
    _log(logging.ERROR, event, job, text, source, reporter.headline(error), exc_info=exc_info)


def warn(job: "ApplicationJob", event: str, text: str, *details: Any) -> None:
    """The first ``%s`` in the text is the job."""
    _log(logging.WARNING, event, job, text, *details)


def _log_trouble(outcome: Outcome, caller_gets_error: bool) -> None:
    job, reporter = outcome.job, Reporter(outcome.job)
    why = _explain(outcome, reporter)
    if outcome.retry_at:
        wait = max((outcome.retry_at - clock.now()).total_seconds(), 0)
        if outcome.postponed:
            level = logging.DEBUG if outcome.is_old_news else logging.WARNING
            _log_end(
                outcome, level, "Postponed %s for %.0f s, as any like it will be: %s", wait, why
            )
        else:
            text = "Retrying %s in %.0f s, after attempt %d: %s"
            _log_end(outcome, logging.WARNING, text, wait, job.executions, why)
    elif outcome.state is State.FINISHED:
        _log_end(outcome, logging.INFO, "Finished %s after rescuing %s", why)
    elif outcome.state is State.DISCARDED:
        _log_end(outcome, logging.WARNING, "Discarded %s: %s", why)
    elif caller_gets_error:  # How much it matters is then for the caller to say.
        _log_end(outcome, logging.WARNING, "Failed %s: %s", why)
    else:
        error = outcome.handler_error or outcome.error
        text, exc_info = "Failed %s on attempt %d: %s", error and reporter.for_logging(error)
        _log_end(outcome, logging.ERROR, text, job.executions, why, exc_info=exc_info)


def _explain(outcome: Outcome, reporter: Reporter) -> str:
    if outcome.error is None:
        return "it called retry_job()"
    text = reporter.headline(outcome.error)
    if outcome.error.__cause__ is not None:
        text += f" (caused by {reporter.headline(outcome.error.__cause__)})"
    if outcome.handler_error is not None:
        text += f" (and handling it raised {reporter.headline(outcome.handler_error)})"
    return text


def _log_end(outcome: Outcome, level: int, text: str, *details: Any, exc_info: Any = None) -> None:
    event = "postponed" if outcome.postponed else outcome.state.value
    _log(level, event, outcome.job, text, *details, duration=outcome.duration, exc_info=exc_info)


def _log(
    level: int,
    event: str,
    job: "ApplicationJob",
    text: str,
    *details: Any,
    duration: float | None = None,
    exc_info: Any = None,
) -> None:
    """The first ``%s`` in the text is the job, and the details fill the rest."""
    if not logger.isEnabledFor(level):
        return
    extra = {
        "event": event,
        "job_id": job.job_id,
        "job_class": job.job_name,
        "queue_name": job.queue_name,
        "attempt": job.executions,
        "duration": duration,
    }
    subject = shorten(one_line(f"{job.job_name} {job.job_id} [{job.queue_name}]"), 400)
    try:
        # Not log(), which would search the stack only to find this line.
        place, arguments = (logger.name, level, __file__, 0), (subject, *details)
        exc_info = exc_info and (type(exc_info), exc_info, exc_info.__traceback__)
        logger.handle(logger.makeRecord(*place, text, arguments, exc_info, event, extra))
    except Exception:  # A broken handler, such as mail to the admins, must not decide a job's fate.
        traceback.print_exc(chain=False)


class _WithArguments:
    """Put into words only if a handler prints the line."""

    def __init__(self, job: "ApplicationJob") -> None:
        self._payload, self._class = job._payload, type(job)

    def __str__(self) -> str:
        if not (self._payload and self._payload["arguments"] and self._class.log_arguments):
            return ""
        return f" with ({shorten(Contents(self._payload, self._class).summary(), 1000)})"

    __repr__ = __str__  # Error trackers store the repr of a log line's parameters.


def _send(signal: Signal, job: "ApplicationJob", error: BaseException | None = None) -> None:
    details = {} if error is None else {"error": error}
    # send_robust() would log the error with its secrets, and fails on a nameless receiver.
    for receiver in signal._live_receivers(type(job)):  # type: ignore[attr-defined]
        try:
            receiver(signal=signal, sender=type(job), job=job, **details)
        except Exception as raised:
            name = getattr(receiver, "__qualname__", type(receiver).__name__)
            side_error(job, "receiver_failed", f"the signal receiver {name}", raised)
