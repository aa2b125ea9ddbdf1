"""The job class, one concern a file. It knows no model, and finds adapters by dotted name."""
from django_activejob.core import job_serializer  # noqa: F401 (lets a job be an argument)
