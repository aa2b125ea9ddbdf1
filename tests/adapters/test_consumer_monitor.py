"""``ApplicationJob.execute`` in other people's tests."""
from django.db import transaction

from django_activejob import ApplicationJob
from django_activejob.adapters.running.consumer_monitor import consumer_monitor
from django_activejob.models import RunCount
from tests.sample.jobs import Note
from tests.support import ledger
from tests.support.project import executed


def test_a_job_that_needs_no_row_runs_in_a_test_that_has_no_database():
    ApplicationJob.execute(Note().serialize())
    consumer_monitor().finish()

    assert ledger.read() == ["ran"]


def test_nothing_is_written_beside_a_tests_transaction(project):
    with transaction.atomic():
        executed(Note())
        consumer_monitor().finish()

        assert not RunCount.objects.exists()
