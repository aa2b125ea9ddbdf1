"""``Batch``."""
import os
import signal
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.db import connection, transaction
from django.utils import timezone, translation

from django_activejob import (
    ApplicationJob,
    Batch,
    EnqueueError,
    InvalidArguments,
    InvalidOption,
    debounce,
    discard_on,
    operations,
    perform_all_later,
    unique,
)
from django_activejob.flow.batches.pruning import prune_batches
from django_activejob.models import BatchRecord, JobRecord, Reminder, Tie
from tests.flow.support import Hand, leftovers
from tests.sample.jobs import Noop, Note, Raise, RaiseTwice
from tests.support import ledger
from tests.support.processes import is_running
from tests.support.project import make_due, states, wait_for_states, worker_pids
from tests.support.waiting import wait_until


class Tell(ApplicationJob):
    def perform(self, event):
        ledger.write([event, self.batch.description, *self.batch.counts()], "callbacks")
        ledger.write(translation.get_language(), "languages")


class Splits(ApplicationJob):
    def perform(self, depth):
        ledger.write(depth)
        if depth:
            with self.batch:
                perform_all_later(Splits(depth - 1), Splits(depth - 1))
            Note.set(wait=3600 * (self.queue_name == "other") or None).perform_later("no member")


@unique()
class SplitsOnce(Splits):
    def perform(self, depth):
        with self.batch:
            Splits.perform_later(0)


@discard_on(RuntimeError)
class GivesUp(Raise):
    pass


@unique()
class Once(Note):
    pass


@debounce(60)
class Settles(Note):
    pass


class Finishes(ApplicationJob):
    atomic = True

    def perform(self):
        with self.batch:
            Note.perform_later()


def told(description="import"):
    events = ("success", "failure", "finish")
    return Batch(description, **{f"on_{event}": Tell(event) for event in events})


def callbacks():
    return sorted(event for event, *_ in ledger.read("callbacks"))


def failed():
    return JobRecord.objects.filter(state__in=["failed", "discarded"])


@pytest.mark.parametrize("size", [0, 1, 1200])
def test_on_success_and_on_finish_follow_the_last_member(any_project, size):
    with told() as batch:
        perform_all_later(Noop() for _ in range(size - 1))
        [Noop.perform_later() for _ in range(min(size, 1))]
        assert states() == {}
    assert batch.counts() == (size, 0, 0)

    hand = Hand()
    hand.run(hand.claim(size - 1) if size > 1 else [])
    assert size == 0 or states().get("queued") == 1
    hand.work_off()

    assert sorted(ledger.read("callbacks")) == [[e, "import", 0, size, 0] for e in callbacks()]
    assert callbacks() == ["finish", "success"] and not leftovers()


def test_on_failure_comes_at_the_first_failure_and_only_once(any_project):
    with told():
        perform_all_later(Raise(), Raise(), Note().set(wait=3600))

    Hand().work_off()
    assert callbacks() == ["failure"]
    make_due()
    Hand().work_off()

    assert ledger.read("callbacks")[1:] == [["finish", "import", 0, 1, 2]]


def test_a_member_that_awaits_a_retry_has_not_ended(project):
    with told():
        RaiseTwice.perform_later()
    Hand().work_off()
    assert callbacks() == []

    ledger.write("mended")
    make_due()
    Hand().work_off()

    assert callbacks() == ["finish", "success"]


def test_retrying_the_failed_members_leads_to_on_success_and_repeats_no_callback(any_project):
    with told():
        perform_all_later(Raise(), Note())
    Hand().work_off()
    operations.retry(failed(), "a person")
    assert BatchRecord.objects.get().state == "running"
    Hand().work_off()
    assert callbacks() == ["failure", "finish"]

    ledger.write("mended")
    operations.retry(failed(), "a person")
    Hand().work_off()

    assert callbacks() == ["failure", "finish", "success"]


def test_a_member_discarded_by_a_rule_has_not_failed(project):
    with told():
        GivesUp.perform_later()

    Hand().work_off()

    assert callbacks() == ["finish", "success"]


def test_a_member_discarded_by_a_person_has_failed(any_project):
    with told():
        Note.perform_later()

    operations.discard(JobRecord.objects.all(), "a person")
    Hand().work_off()

    assert callbacks() == ["failure", "finish"]


def test_a_member_adds_more_only_inside_its_batch(any_project):
    with told() as batch:
        Splits.set(queue="other").perform_later(2)
        Finishes.perform_later()

    Hand().work_off()

    assert batch.counts() == (0, 9, 0) and callbacks() == ["finish", "success"]
    assert states()["scheduled"] == 1


def test_a_member_that_is_delivered_again_is_counted_once(any_project):
    with told() as batch:
        perform_all_later(Note(), Note().set(wait=3600))
    frozen = Hand(2)
    claims = frozen.claim()
    frozen.die()

    Hand().work_off()
    frozen.run(claims)
    Hand().work_off()

    assert ledger.read() == ["ran", "ran"] and batch.counts() == (1, 1, 0) and callbacks() == []


def test_an_error_inside_the_block_runs_nothing_and_leaves_nothing(project):
    with pytest.raises(ZeroDivisionError), told():
        Note.perform_later()
        1 / 0

    assert not (states() or BatchRecord.objects.exists() or Tie.objects.exists())
    assert Note.perform_later().batch is None


def test_a_crash_inside_the_block_leaves_nothing(project):
    script = """
import django, os; django.setup()
from django_activejob import Batch, perform_all_later
from tests.sample.jobs import Note
with Batch(on_finish=Note()):
    perform_all_later(Note() for _ in range(5000))
    os.kill(os.getpid(), 9)
"""
    assert project.python("-c", script).wait() == -signal.SIGKILL
    assert not (states() or BatchRecord.objects.exists() or Tie.objects.exists())


@pytest.mark.parametrize("alias", ["default", "other"])
def test_members_follow_the_transactions_inside_and_around_the_block(any_project, alias):
    def enqueue_in_transactions():
        for text in ("kept", "rolled back", "kept"):
            with transaction.atomic(using=alias):
                Note.perform_later(text)
                transaction.set_rollback(text != "kept", using=alias)

    with Batch():
        enqueue_in_transactions()
    for commits in (True, False):
        with transaction.atomic(using=alias):
            with Batch():
                enqueue_in_transactions()
            transaction.set_rollback(not commits, using=alias)

    Hand().work_off()
    assert ledger.read() == ["kept"] * 4 and BatchRecord.objects.count() == 2


def test_a_batch_waits_for_the_twin_that_does_a_members_work(any_project):
    Once.set(wait=3600).perform_later()
    with told() as batch:
        perform_all_later(Once(), Once(), Settles())
    Settles.perform_later()
    Hand().work_off()
    assert states() == {"scheduled": 2} and batch.counts() == (3, 0, 0)

    make_due()
    Hand().work_off()

    assert ledger.read() == ["ran", "ran"] and callbacks() == ["finish", "success"]


def test_a_batch_waits_for_the_members_that_such_a_twin_adds(project):
    for _ in range(2):
        with told() as batch:
            SplitsOnce.perform_later(1)

    Hand().work_off()

    assert batch.counts() == (0, 2, 0) and ledger.read().count(0) == 1


def test_a_batch_is_written_though_its_idle_connection_was_dropped(server_project):
    JobRecord.objects.exists()
    with transaction.atomic(using="other"), Batch():
        Note.perform_later()
        connection.connection.close()

    assert states() == {"queued": 1}


def test_a_batch_is_kept_for_a_callback_that_is_yet_to_run(project):
    project.set_options(KEEP_FINISHED=0)
    with Batch("kept", on_success=Tell("success").set(wait=60)):
        pass

    prune_batches()
    make_due()
    Hand().work_off()

    assert ledger.read("callbacks") == [["success", "kept", 0, 0, 0]]


def test_inline_a_callback_that_raises_stops_no_other(inline):
    with pytest.raises(RuntimeError), Batch(on_success=Raise(), on_finish=Note("finish")):
        pass

    assert ledger.read() == ["ran", "finish"]


def test_a_callback_keeps_its_options_and_the_callers_language(project):
    callback = Tell("finish").set(queue="other", wait=60)
    with translation.override("de"), Batch(on_success=callback, on_finish=callback):
        pass

    rows = JobRecord.objects.filter(queue_name="other", state="scheduled")
    assert rows.filter(scheduled_at__gt=timezone.now() + timedelta(seconds=50)).count() == 2
    make_due()
    Hand().work_off()
    assert ledger.read("languages") == ["de", "de"]


def test_batches_inside_each_other_keep_their_own_members(project):
    with Batch() as outer:
        Note.perform_later()
        with Batch(on_finish=Note()) as inner:
            perform_all_later(Note(), Note())
        Note.perform_later()
        Note.perform_later()

    assert (outer.counts().total, inner.counts().total) == (3, 2)


def test_async_code_can_open_a_batch(project):
    async def view():
        async with told() as batch:
            await Note.aperform_later()
        return batch

    assert async_to_sync(view)().counts().pending == 1


def test_mistakes_surface_in_the_caller(project):
    with pytest.raises(InvalidOption, match=r"on_success must be a job .* such as Notify\(user\)"):
        Batch(on_success=Note)
    with pytest.raises(InvalidArguments), Batch(on_finish=Note(1, 2)):
        pytest.fail("The block was entered.")
    with Batch() as batch:
        pass
    with pytest.raises(EnqueueError, match="only a member can add to it"), batch:
        pytest.fail("The block was entered.")


def test_old_batches_are_pruned_unless_a_failed_member_can_be_retried(any_project):
    any_project.set_options(KEEP_FINISHED=0, KEEP_DISCARDED=0)
    for job in (Note(), Raise()):
        with Batch():
            job.enqueue()
    Hand().work_off()

    prune_batches()
    assert list(BatchRecord.objects.values_list("state", "failed")) == [("failed", 1)]
    failed().delete()
    prune_batches()
    Hand().work_off()

    assert not (BatchRecord.objects.exists() or Tie.objects.exists() or Reminder.objects.exists())


def test_a_batch_works_alike_on_every_broker(broker_project):
    with told() as batch:
        perform_all_later(Splits(2), Raise())

    broker_project.drain()

    assert callbacks() == ["failure", "finish"] and batch.counts() == (0, 7, 1)


def test_each_callback_comes_once_though_workers_are_killed(server_project):
    with told() as batch:
        perform_all_later(Note() for _ in range(6000))
    for _ in range(2):
        server_project.start_worker()

    for runs in (500, 2000, 4000):
        wait_until(lambda: len(ledger.read()) > runs)
        os.kill(wait_until(lambda: list(filter(is_running, worker_pids())))[0], signal.SIGKILL)

    wait_for_states(finished=6002, timeout=60)
    assert set(callbacks()) == {"finish", "success"} and batch.counts() == (0, 6000, 0)


def test_inline_runs_the_members_as_the_block_exits_and_then_raises_any_error(inline):
    with pytest.raises(RuntimeError, match="boom"), told():
        perform_all_later(Raise(), Splits(1))
        assert ledger.read() == []

    assert ledger.read() == ["ran", 1, 0, 0, "no member"]
    assert ledger.read("callbacks") == [[e, "import", 0, 3, 1] for e in ("failure", "finish")]


def test_the_test_adapter_records_the_callbacks_once_the_members_are_performed(adapter):
    Once.perform_later()
    with told():
        perform_all_later(Note(), Once(), Once())
        assert len(adapter.enqueued) == 1
    twin, member = adapter.enqueued

    member.perform_now()
    assert len(adapter.enqueued) == 2
    twin.perform_now()

    assert [job.args for job in adapter.enqueued[2:]] == [("success",), ("finish",)]
