"""The project's job and worker classes, with the changes that ``runjobs`` needs."""
from functools import cache
from typing import Any

from django_rq.jobs import get_job_class
from django_rq.workers import get_exception_handlers, get_worker_class
from rq import Queue, Worker
from rq.exceptions import DeserializationError
from rq.job import Job

WORKER_LASTS = 60
A_YEAR = 365 * 24 * 3600


class _FetchableJob(Job):
    """RQ cannot so much as fetch a job whose ``meta`` holds a class that a deploy has removed.

    That would stop every worker that met it. This one fails, as it would for such an argument.
    """

    _meta_error: Exception | None = None

    def restore(self, raw_data: dict[bytes, bytes]) -> None:
        try:
            super().restore(raw_data)
        except Exception as error:
            super().restore({key: value for key, value in raw_data.items() if key != b"meta"})
            self._meta_error = error

    def perform(self) -> Any:
        if self._meta_error:
            raise DeserializationError("The job's meta cannot be read.") from self._meta_error
        return super().perform()


class _SupervisedWorker(Worker):
    def get_heartbeat_ttl(self, job: Job) -> int:
        """Our heartbeat says whether a job's process lives, so RQ's mark need not run out."""
        return A_YEAR

    def heartbeat(self, timeout: int | None = None, pipeline: Any = None) -> None:
        """RQ gives it the time above, for which a killed ``runjobs`` would then stay listed."""
        super().heartbeat(WORKER_LASTS, pipeline)


def job_class() -> type[Job]:
    return _combined(_FetchableJob, get_job_class())


def worker_for(queues: list[Queue], name: str, connection: Any) -> Worker:
    """It never runs its own loop, or forks."""
    first = queues[0]
    return _combined(_SupervisedWorker, get_worker_class())(
        queues,
        name=name,
        connection=connection,
        job_class=first.job_class,
        queue_class=type(first),
        serializer=first.serializer,
        exception_handlers=get_exception_handlers() or None,
        prepare_for_work=False,
    )


@cache
def _combined(ours: type, projects: type) -> type:
    return type(projects.__name__, (ours, projects), {})
