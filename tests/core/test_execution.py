"""Running a job: here and now, in its language and zone, and atomically."""
import asyncio
import contextvars
import logging
import sqlite3
from contextlib import closing

import pytest
from asgiref.sync import sync_to_async
from django.db import transaction
from django.utils import timezone, translation

from django_activejob import ApplicationJob, after_enqueue, before_enqueue, discard_on, rescue_from
from django_activejob.adapters import DatabaseAdapter
from django_activejob.models import JobRecord
from tests.sample.jobs import Echo, Note, Raise, RaiseTwice
from tests.sample.models import Order
from tests.support import ledger
from tests.support.project import connect_to, make_due, record_of

tenant = contextvars.ContextVar("tenant", default=None)


def surroundings():
    return [translation.get_language(), timezone.get_current_timezone_name(), tenant.get()]


class WatchedAdapter(DatabaseAdapter):
    def enqueue_at(self, job, when):
        ledger.write(["enqueue_at", str(when.tzinfo), (when - job.enqueued_at).total_seconds()])
        super().enqueue_at(job, when)


class MyJob(ApplicationJob):
    queue_adapter = WatchedAdapter

    before = before_enqueue(lambda self: ledger.write("before"))
    after = after_enqueue(lambda self: ledger.write("after"))

    def perform(self, *, subject_id, branch_ids):
        ledger.write([translation.gettext("Yes"), subject_id, branch_ids])


class Looks(ApplicationJob):
    def perform(self):
        ledger.write([*surroundings(), self.metadata])


class Litters(ApplicationJob):
    def perform(self):
        translation.activate("fr")
        timezone.activate("Asia/Tokyo")
        tenant.set("acme")
        self.metadata["litter"] = True


class LeavesATransactionOpen(ApplicationJob):
    def perform(self):
        transaction.atomic().__enter__()
        Order.objects.create(name="never committed")


class Creates(ApplicationJob):
    def perform(self):
        Order.objects.create(name="created")


class Awaits(ApplicationJob):
    track_status = True
    timeout = 60

    async def perform(self, order):
        await asyncio.sleep(0)
        return [order.name, await sync_to_async(Order.objects.count)(), *surroundings()]


class Atomic(ApplicationJob):
    atomic = True
    track_status = True

    def perform(self, name):
        Order.objects.create(name=name)
        Note.perform_later(name)
        if name == "fails":
            raise RuntimeError
        if name == "hook":
            transaction.on_commit(lambda: 1 / 0)
        if name.endswith("again") and self.executions == 1:
            self.retry_job(wait=3600)
        if name.startswith("loses"):  # As if the job had been given to another worker meanwhile.
            JobRecord.objects.filter(job_id=self.job_id).update(worker=1)
        return name


def test_a_delayed_job_runs_later_in_the_callers_language(any_project):
    with translation.override("ja"):
        job = MyJob.set(wait=10).perform_later(subject_id=1, branch_ids=[1, 2, 5])
    any_project.drain()
    assert ledger.read() == ["before", ["enqueue_at", "UTC", 10], "after"]
    assert (record_of(job).state, record_of(job).scheduled_at) == ("scheduled", job.scheduled_at)

    make_due()
    any_project.drain()

    assert ledger.read()[3:] == [["はい", 1, [1, 2, 5]]]


def test_language_zone_and_metadata_travel_and_nothing_leaks_into_the_next_job(project):
    with translation.override("pt-br"), timezone.override("America/Lima"):
        Looks.set(metadata={"trace": [1]}).perform_later()
    Litters.perform_later()
    with translation.override(None):
        Looks.perform_later()

    project.drain()

    assert ledger.read() == [
        ["pt-br", "America/Lima", None, {"trace": [1]}],
        ["en-us", "Europe/Berlin", None, {}],
    ]


def test_a_zone_that_is_only_an_offset_travels(inline):
    class Offset(ApplicationJob):
        def perform(self):
            ledger.write(timezone.localtime().strftime("%z"))

    with timezone.override(timezone.get_fixed_timezone(-210)):
        Offset.perform_later()

    assert ledger.read() == ["-0330"]


def test_an_inline_job_leaves_the_caller_as_it_was(inline):
    with translation.override("de"):
        Litters.perform_later()

        assert surroundings() == ["de", "Europe/Berlin", None]


def test_a_transaction_left_open_fails_its_job_and_spares_the_next(any_project):
    careless, following = LeavesATransactionOpen.perform_later(), Creates.perform_later()

    any_project.drain()

    assert (record_of(careless).state, record_of(following).state) == ("failed", "finished")
    assert "left a transaction open on default" in record_of(careless).error_message
    assert [order.name for order in Order.objects.all()] == ["created"]


def test_a_transaction_left_open_is_ended_for_any_consumer(project):
    careless = LeavesATransactionOpen()

    for job in (careless, Creates()):
        ApplicationJob.execute(job.serialize())

    assert transaction.get_autocommit() and record_of(careless).state == "failed"
    assert [order.name for order in Order.objects.all()] == ["created"]


def test_perform_may_be_async(project):
    order = Order.objects.create(name="tea")
    with translation.override("ja"):
        job = Awaits.perform_later(order)

    project.drain()

    assert record_of(job).result == ["tea", 1, "ja", "Europe/Berlin", None]
    assert Awaits.perform_now(order)[:2] == ["tea", 1]


def test_perform_now_returns_the_value_and_takes_any_argument():
    anything = object()

    assert Echo.perform_now(anything) is anything
    assert Echo(anything).perform_now() is anything
    assert Echo.set(wait=60).perform_now(anything) is anything


@pytest.mark.parametrize("job_class", [Raise, RaiseTwice])
def test_perform_now_lets_errors_through_and_writes_no_row(project, job_class):
    with pytest.raises(RuntimeError, match="boom"):
        job_class.perform_now()

    assert (ledger.read(), JobRecord.objects.count()) == (["ran"], 0)


def test_perform_now_applies_discard_on_and_rescue_from(project):
    @discard_on(RuntimeError)
    class Discarded(Raise):
        pass

    class Rescued(Raise):
        @rescue_from(RuntimeError)
        def handle(self, error):
            self.retry_job()
            return "ignored"

    assert [Discarded.perform_now(), Rescued.perform_now()] == [None, None]
    assert (ledger.read(), JobRecord.objects.count()) == (["ran", "ran"], 0)


def test_an_atomic_job_commits_its_writes_and_its_jobs_only_with_its_completion(any_project):
    jobs = [Atomic.perform_later(name) for name in ("works", "fails", "loses")]

    output = any_project.drain()

    assert [order.name for order in Order.objects.all()] == ledger.read() == ["works"]
    assert [record_of(job).state for job in jobs] == ["finished", "failed", "queued"]
    assert (record_of(jobs[0]).executions, record_of(jobs[0]).result) == (1, "works")
    assert "another run of it came first" in output


def test_an_atomic_job_that_asks_to_run_again_commits_only_with_that_request(project):
    jobs = [Atomic.perform_later(name) for name in ("again", "loses, and asks again")]

    project.drain()

    assert [order.name for order in Order.objects.all()] == ["again"]
    assert (record_of(jobs[0]).state, record_of(jobs[0]).executions) == ("retrying", 1)


def test_an_atomic_job_stays_finished_when_its_commit_hook_raises(project):
    job = Atomic.perform_later("hook")

    output = project.drain()

    assert record_of(job).state == "finished"
    assert "on_commit hooks raised ZeroDivisionError" in output and "Failed" not in output


def test_an_atomic_job_waits_when_its_transaction_cannot_begin(project, monkeypatch):
    databases = project.server.databases()
    databases["default"]["OPTIONS"] = {"timeout": 0}
    connect_to(databases)
    job = Atomic("works")

    def unlock_once_postponed(record):
        if record.event == "postponed":
            rival.rollback()

    with closing(sqlite3.connect(databases["default"]["NAME"])) as rival:
        rival.execute("BEGIN IMMEDIATE")
        monkeypatch.setattr(
            logging.getLogger("django.activejob"), "filters", [unlock_once_postponed]
        )
        ApplicationJob.execute(job.serialize())

    assert (record_of(job).state, record_of(job).executions) == ("retrying", 0)
