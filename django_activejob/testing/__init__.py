"""Help for tests: of a project's jobs, and of its own adapter."""
from django_activejob.testing.contract import AdapterContract
from django_activejob.testing.jobs import Jobs
from django_activejob.testing.mixin import JobTestMixin

__all__ = ["AdapterContract", "JobTestMixin", "Jobs"]
