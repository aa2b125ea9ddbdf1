"""The other side of ``tests/sample/rails/app.rb``."""
from django.utils import timezone, translation

from django_activejob import ApplicationJob
from tests.support import ledger


class DescribeInRuby(ApplicationJob):
    job_name = "DescribeInRubyJob"


class FailInRuby(ApplicationJob):
    job_name = "FailInRubyJob"


class DescribeInPython(ApplicationJob):
    job_name = "DescribeInPythonJob"
    queue_name = "other"

    def perform(self, *values, subject_id, branch_ids=()):
        context = translation.get_language(), timezone.get_current_timezone_name()
        ledger.write([list(map(str, values)), subject_id, branch_ids, *context])
