"""Jobs that are RQ's own, run by RQ's own code."""
import math
import threading
import traceback
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, Callable

from redis import RedisError
from rq import Queue, Worker
from rq.exceptions import NoSuchJobError
from rq.job import Job, JobStatus
from rq.timeouts import JobTimeoutException
from rq.utils import utcnow

from django_activejob.adapters.rq.classes import worker_for
from django_activejob.adapters.running.delivery import Runner
from django_activejob.core import locale
from django_activejob.core.events import logger
from django_activejob.core.timeouts import TimeLimit
from django_activejob.errors import JobTimeout
from django_activejob.text import one_line


def run(job_id: str, queue: Queue, worker_name: str, runner: Runner) -> bool:
    """False if RQ could not note how it ended, which RQ itself passes over in silence."""
    runner.connections.before_job()
    try:
        job = queue.job_class.fetch(job_id, queue.connection, queue.serializer)
        seconds = job.timeout or queue.DEFAULT_TIMEOUT
        worker = worker_for([queue], worker_name, queue.connection)
        starts: list[Job] = []
        retries = job.retries_left
        in_time = _in_time(job.perform, seconds, runner, starts.append)
        job.perform = partial(runner.connections.guard, in_time, job)
        if threading.current_thread() is not threading.main_thread():
            worker.death_penalty_class = lambda *args, **kwargs: nullcontext()  # It uses a signal.
        logger.info("Started the RQ job %s [%s]", one_line(job_id), queue.name)
        with locale.preserved():
            locale.activate({})
            has_ended = _perform(job, queue, worker)
        was_tried = bool(starts) or job.retries_left != retries
        return has_ended or was_tried and job.get_status() != JobStatus.STARTED
    except NoSuchJobError:  # It has expired, or someone has deleted it.
        return True
    finally:
        runner.note_deadline(math.inf)
        runner.connections.after_job()


def fail_if_started(job_id: str, queue: Queue, worker_name: str, reason: str, client: Any) -> bool:
    """As RQ does when a work horse dies: the job's own ``Retry`` decides what follows."""
    with suppress(NoSuchJobError):
        job = queue.job_class.fetch(job_id, client, queue.serializer)
        if job.get_status() == JobStatus.STARTED:
            job.ended_at = utcnow()
            worker = worker_for([queue], worker_name, client)
            worker.handle_job_failure(job, queue=queue, exc_string=reason)
            return True
    return False


def _perform(job: Job, queue: Queue, worker: Worker) -> bool:
    """True if the job is known to have ended."""
    try:
        return worker.perform_job(job, queue)
    except RedisError:
        raise
    except Exception:  # From an exception handler, or a callback that cannot be imported.
        logger.exception("RQ raised an error as it ended its job %s", one_line(job.id))
        fail_if_started(job.id, queue, worker.name, traceback.format_exc(), queue.connection)
        return True


def _in_time(
    perform: Callable[[], Any], seconds: float, runner: Runner, note_start: Callable[[Job], None]
) -> Callable[[Any], Any]:
    def perform_in_time(job: Any) -> Any:
        note_start(job)
        if seconds < 0:
            return perform()
        limit = TimeLimit(seconds, unblock=runner.connections.cancel_queries)
        runner.note_deadline(limit.deadline)
        if threading.current_thread() is threading.main_thread():
            return perform()  # RQ's own alarm is set.
        try:
            return limit.run(perform)
        except JobTimeout as error:
            raise JobTimeoutException(str(error)) from None

    return perform_in_time
