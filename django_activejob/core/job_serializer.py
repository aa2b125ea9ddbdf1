"""Lets a job that has not been enqueued be another job's argument."""
from typing import Any

from django_activejob.arguments.serializer import ArgumentSerializer, Unsupported
from django_activejob.arguments.wire import PYTHON
from django_activejob.core import registry, signature
from django_activejob.core.job import ApplicationJob
from django_activejob.errors import ActiveJobError


class JobSerializer(ArgumentSerializer):
    """Arguments are filed under their parameters' names, so that masking works inside too."""

    type = ApplicationJob
    name = PYTHON + "Job"

    def serialize(self, job: ApplicationJob) -> dict[str, Any]:
        cls: Any = job.__class__
        try:
            signature.check_arguments(job)
            registry.require_findable(cls)
        except ActiveJobError as error:
            raise Unsupported(f"is a job that could not be enqueued. {error}") from None
        chosen = vars(job)
        contents = {
            "args": [{name or "secret": value} for name, value in signature.named(cls, job.args)],
            "kwargs": job.kwargs,
            "metadata": job.metadata,
        }
        return {
            "job_class": job.job_name,
            "job_module": cls.__module__,
            "job_id": job.job_id,
            "wait": job._wait,
            "wait_until": job.scheduled_at,
            "queue": chosen.get("queue_name"),
            "priority": chosen.get("priority"),
            "contents" if job.log_arguments else "secret_contents": contents,
        }

    def deserialize(self, data: dict[str, Any]) -> ApplicationJob:
        cls = registry.find(data.pop("job_class"), data.pop("job_module"))
        contents = data.pop("contents", None) or data.pop("secret_contents")
        args = [value for named in contents["args"] for value in named.values()]
        job = cls(*args, **contents["kwargs"])
        job.job_id = data.pop("job_id")
        job._is_argument = True
        return job.set(metadata=contents["metadata"], **data)
