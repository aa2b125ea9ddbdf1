"""The two adapters that need no tables."""
from contextlib import suppress

import pytest
from django.db import transaction
from django.test import TestCase, override_settings

from django_activejob import ApplicationJob, EnqueueError, perform_all_later, retry_on
from django_activejob.adapters import get_adapter
from tests.sample.jobs import Noop, Note, Raise, Rename
from tests.sample.models import Order
from tests.support import ledger


def test_inline_runs_a_copy_at_the_call_inside_the_transaction(project, inline):
    with transaction.atomic():
        order = Order.objects.create()
        job = Rename.perform_later(order)

        assert (order.name, Order.objects.get().name, job.executions) == ("", "renamed", 1)
        transaction.set_rollback(True)

    assert not Order.objects.exists()


def test_inline_retries_at_once_and_stops_after_a_hundred_runs(inline):
    @retry_on(RuntimeError, wait=3600, attempts=None)
    class Endless(Raise):
        timeout = 1e-6

    with pytest.raises(RuntimeError, match="boom"):
        Endless.perform_later()

    assert len(ledger.read()) == 100


def test_inline_stops_a_job_that_always_asks_for_a_retry(inline):
    class Restless(ApplicationJob):
        def perform(self):
            self.retry_job()

    with pytest.raises(EnqueueError, match="last allowed run"):
        Restless.perform_later()


def test_inline_refuses_a_wait_before_it_runs_anything(inline):
    with pytest.raises(EnqueueError, match="cannot wait"):
        Note.set(wait=1).perform_later()
    with pytest.raises(EnqueueError, match="cannot wait"):
        perform_all_later(Note(), Note().set(wait=1))

    assert ledger.read() == []


def test_the_test_adapter_records_and_runs_nothing(adapter):
    job = Note.set(wait=60, queue="mail").perform_later("hello")

    [recorded] = adapter.enqueued
    assert (recorded, recorded.args, recorded.queue_name) == (job, ("hello",), "mail")
    assert (recorded.scheduled_at, ledger.read()) == (job.scheduled_at, [])
    adapter.clear()
    assert adapter.enqueued == []


def test_the_test_adapter_records_at_the_call_and_forgets_on_rollback(project, adapter):
    with transaction.atomic():
        kept = Noop.perform_later()
        for alias in ("default", "other"):
            with suppress(KeyError), transaction.atomic(using=alias):
                dropped = Noop.perform_later()
                assert adapter.enqueued == [kept, dropped]
                raise KeyError
        assert adapter.enqueued == [kept]

    assert adapter.enqueued == [kept]


def test_a_test_case_that_runs_its_commit_hooks_leaves_no_job_to_the_next(project, adapter):
    with transaction.atomic():
        with TestCase.captureOnCommitCallbacks(execute=True):
            job = Noop.perform_later()
        assert adapter.enqueued == [job]
        transaction.set_rollback(True)

    assert adapter.enqueued == []


def test_each_override_has_its_own_list(adapter):
    job = Noop.perform_later()

    with override_settings(QUEUE_ADAPTER="test"):
        assert get_adapter().enqueued == []

    assert get_adapter().enqueued == [job]
