"""``@limit_concurrency``."""
import os
import random
import signal
import time

import pytest
from django.core import checks
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from django_activejob import (
    ApplicationJob,
    EnqueueError,
    InvalidOption,
    SerializationError,
    limit_concurrency,
    operations,
    perform_all_later,
    retry_on,
    signals,
    throttle,
)
from django_activejob.adapters.sending.due_rows import catch_up
from django_activejob.flow.ties.chores import ReminderChore, StaleTieChore
from django_activejob.models import Attempt, JobRecord, Tie
from tests.flow.support import Hand, leftovers, most_at_once, state_of
from tests.sample.flowing import CountsTheLiving, pids_at_work
from tests.sample.jobs import Hold, Note
from tests.sample.models import Order
from tests.support import ledger
from tests.support.processes import children_of
from tests.support.project import make_due, record_of, states, wait_for_states
from tests.support.waiting import let_pass, wait_until


@limit_concurrency(to=1, key=lambda account: account)
class Sync(ApplicationJob):
    def perform(self, account, text="ran", *, fails=False):
        ledger.write(text)
        if fails:
            raise RuntimeError(text)


@retry_on(RuntimeError, wait=3600, attempts=2)
class SyncTwice(Sync):
    pass


@limit_concurrency(to=1, key=lambda account: account, group="Ledger")
class Credit(Sync):
    pass


@limit_concurrency(to=1, key=lambda account: account, group=" ledger ")
class Debit(Sync):
    pass


@limit_concurrency(to=1, key=lambda source: source, group="ledger")
@limit_concurrency(to=1, key=lambda target: target, group="ledger")
class Transfer(ApplicationJob):
    def perform(self, source, target):
        pass


@limit_concurrency(to=2)
@limit_concurrency(to=1, key=lambda account: account)
class SyncFew(Sync):
    pass


@limit_concurrency(to=1)
class HoldAlone(Hold):
    pass


@limit_concurrency(to=2, key=lambda key: key)
class Span(ApplicationJob):
    def perform(self, key, lasts):
        began = time.monotonic()
        time.sleep(lasts)
        ledger.write([key, began, time.monotonic()])


def everything():
    return JobRecord.objects.all()


def test_a_job_over_its_keys_limit_waits_as_blocked_until_a_slot_is_free(any_project):
    first, second, other = (Sync.perform_later(key) for key in "aab")
    assert [state_of(job) for job in (first, second, other)] == ["queued", "blocked", "queued"]

    Hand().run_next()

    assert [state_of(job) for job in (first, second)] == ["finished", "queued"]


def test_blocked_jobs_start_by_priority_and_then_by_age(any_project):
    for text, priority in [("holder", 9), ("late", 5), ("first", -1), ("later", 5), ("second", 0)]:
        Sync.set(priority=priority).perform_later("a", text)

    Hand().work_off()

    assert ledger.read() == ["holder", "first", "second", "late", "later"]
    assert not Tie.objects.exists() and not leftovers()


def test_waiting_uses_no_attempt_and_is_neither_logged_nor_signalled_as_a_run(project, log):
    started = []
    signals.job_started.connect(receiver := lambda job, **kwargs: started.append(job))
    perform_all_later(Sync("a") for _ in range(3))

    Hand().work_off()

    signals.job_started.disconnect(receiver)
    assert len(started) == 3 and not Attempt.objects.exists()
    assert set(everything().values_list("executions", flat=True)) == {1}
    assert {record.levelname for record in log.records} == {"INFO"}


def test_the_key_gets_performs_arguments_however_they_are_passed(project):
    order = Order.objects.create()
    Sync.perform_later(order)
    Sync.perform_later(account=Order.objects.get(), text="other", fails=False)

    assert states() == {"queued": 1, "blocked": 1}


def test_a_group_shares_its_limit_and_a_subclass_has_its_own(project):
    jobs = [cls.perform_later("a") for cls in (Credit, Debit, Sync, SyncTwice)]

    assert list(map(state_of, jobs)) == ["queued", "blocked", "queued", "queued"]


def test_a_job_that_waits_for_its_own_key_takes_no_shared_slot(any_project):
    jobs = [SyncFew.perform_later(key) for key in "aaabc"]
    assert [state_of(job) == "queued" for job in jobs] == [True, False, False, True, False]

    Hand().work_off()

    assert states() == {"finished": 5} and not leftovers()


def test_a_job_holds_no_slot_while_it_waits_for_its_time_or_for_a_retry(any_project):
    later = SyncTwice.set(wait=3600).perform_later("a")
    failing, last = SyncTwice.perform_later("a", fails=True), SyncTwice.perform_later("a")
    Hand().run_next()
    assert list(map(state_of, [later, failing, last])) == ["scheduled", "retrying", "queued"]

    make_due()
    catch_up()
    assert list(map(state_of, [later, failing, last])) == ["blocked", "blocked", "queued"]

    Hand().work_off()
    assert states() == {"finished": 2, "failed": 1} and not leftovers()


def test_discarding_frees_the_slot_and_a_retry_queues_for_it_again(any_project):
    holder, dropped, waiter = (Sync.perform_later("a") for _ in range(3))

    operations.discard(everything().exclude(job_id=waiter.job_id), "a person")
    assert state_of(waiter) == "queued"
    operations.retry(everything().filter(state="discarded"), "a person")
    assert [state_of(holder), state_of(dropped)] == ["blocked", "blocked"]

    Hand().work_off()
    assert states() == {"finished": 3} and not leftovers()


def test_a_dead_holders_slot_moves_on_with_its_job(any_project):
    holder, waiter = Sync.perform_later("a", "holder"), Sync.set(priority=-1).perform_later("a")
    dying = Hand(2)
    dying.claim()

    dying.die()

    assert [state_of(holder), state_of(waiter)] == ["retrying", "blocked"]
    Hand().work_off()
    assert ledger.read() == ["holder", "ran"]


def test_rows_that_are_deleted_by_hand_leave_no_slot_taken(any_project):
    holder, gone, waiter = (Sync.perform_later("a") for _ in range(3))
    everything().exclude(job_id=waiter.job_id).delete()

    StaleTieChore()()

    assert state_of(waiter) == "queued" and Tie.objects.count() == 1


def test_a_job_that_commits_just_before_its_process_dies_is_let_go_by_a_dispatcher(any_project):
    with transaction.atomic():
        job = Sync.perform_later("a")
        connection.run_on_commit.clear()
    assert state_of(job) == "blocked"

    ReminderChore()()

    assert state_of(job) == "queued"


def test_jobs_that_were_enqueued_before_their_class_had_a_limit_heed_it(any_project, monkeypatch):
    with monkeypatch.context() as before_the_deploy:
        before_the_deploy.setattr(Sync, "_flow_controls", ())
        perform_all_later(Sync("a") for _ in range(3))

    Hand().run_next(3)

    assert states() == {"queued": 1, "blocked": 2} and ledger.read() == []
    Hand().work_off()
    assert states() == {"finished": 3} and not leftovers()


def test_a_deploy_that_raises_the_limit_raises_it_for_the_jobs_that_wait(project, monkeypatch):
    perform_all_later(Sync("a") for _ in range(5))
    raised = limit_concurrency(to=3, key=lambda account: account)(type("New", (Sync,), {}))
    monkeypatch.setattr(Sync, "_flow_controls", raised._flow_controls)

    Hand().run_next()

    assert states() == {"finished": 1, "queued": 3, "blocked": 1}


def test_a_deploy_that_lowers_the_limit_lowers_it_for_jobs_that_have_slots(project, monkeypatch):
    with monkeypatch.context() as before_the_deploy:
        wide = limit_concurrency(to=3, key=lambda account: account)(type("Old", (Sync,), {}))
        before_the_deploy.setattr(Sync, "_flow_controls", wide._flow_controls)
        perform_all_later(Sync("a").set(wait=3600 * (n > 2) or None) for n in range(6))

    Hand().run_next(3)
    make_due()
    catch_up()

    assert states() == {"queued": 1, "blocked": 5} and ledger.read() == []
    Hand().work_off()
    assert states() == {"finished": 6} and not leftovers()


def test_two_limits_in_one_group_take_two_of_its_keys(any_project):
    jobs = [Transfer("a", "b"), Transfer("b", "a"), Debit("a"), Debit("b"), Transfer("c", "c")]
    for job in jobs:
        job.enqueue()
    assert [state_of(job) == "queued" for job in jobs] == [True, False, False, False, True]

    Hand().work_off()

    assert states() == {"finished": 5} and not leftovers()


def test_a_process_that_freezes_in_a_decision_holds_up_others_only_for_a_while(server_project):
    server_project.lose_workers_after(2)
    script = (
        "from tests.flow.test_limits import *; from django_activejob.flow.ties import deciding\n"
        "deciding._DECISIONS['c'] = lambda *args: ledger.write('frozen') or time.sleep(60)\n"
        "Sync.perform_later('a')"
    )
    server_project.python("-c", f"import django; django.setup()\n{script}")
    ledger.wait_for("frozen")

    assert state_of(Sync.perform_later("a")) == "queued" and states() == {"queued": 1}


def test_a_long_line_costs_a_handover_no_more_statements_and_other_jobs_none(project):
    def statements_for_one_job():
        with CaptureQueriesContext(connection) as claiming:
            done = Hand().perform(Hand().claim())
        with CaptureQueriesContext(connection) as storing:
            done[0][0].acknowledge([done[0][1]])
        return len(storing), "activejob_tie" in str(storing.captured_queries + claiming[:])

    perform_all_later(Sync("a") for _ in range(3))
    few = statements_for_one_job()
    perform_all_later(Sync("a") for _ in range(2000))

    assert statements_for_one_job() == few
    Note.set(priority=-1).perform_later()
    assert statements_for_one_job() == (1, False)


def test_the_test_adapter_and_perform_now_apply_no_limit(adapter):
    Sync.perform_later("a")
    Sync.perform_later("a")
    Sync.perform_now("a")

    assert len(adapter.enqueued) == 2 and ledger.read() == ["ran"]


@pytest.mark.parametrize(
    "declare, message",
    [
        (lambda: limit_concurrency(to=0), "to must be a whole number from 1"),
        (lambda: limit_concurrency(to="2"), "to must be a whole number from 1"),
        (lambda: limit_concurrency(key="account"), "such as lambda account: account"),
        (lambda: limit_concurrency(group=""), "group must be a name"),
        (lambda: limit_concurrency(Note), "needs parentheses"),
        (lambda: limit_concurrency()(Note.perform), "goes on a subclass of ApplicationJob"),
        (lambda: limit_concurrency(key=lambda self, text, x: x)(Note), "takes x, which perform"),
        (lambda: throttle(10, per=0), "per must be more than zero"),
        (lambda: throttle(0.5, per=1), "the limit must be a whole number"),
    ],
)
def test_a_bad_limit_is_refused_as_the_class_is_defined(declare, message):
    with pytest.raises(InvalidOption, match=message):
        declare()


def test_a_key_that_cannot_be_stored_is_refused_in_the_caller(adapter):
    cls = limit_concurrency(key=lambda text: object())(type("Odd", (Note,), {}))

    with pytest.raises(SerializationError, match="its key is of type object"):
        cls.perform_later()


def test_a_job_that_another_program_runs_cannot_be_limited(adapter):
    cls = limit_concurrency()(type("Ruby", (ApplicationJob,), {"job_name": "RubyJob"}))

    with pytest.raises(EnqueueError, match="no other program says when a job has ended"):
        cls.perform_later()


@pytest.mark.parametrize("options", [{"to": 3, "key": lambda account: account}, {"to": 1}])
def test_a_check_finds_a_group_whose_classes_disagree(options):
    limit_concurrency(**options, group="ledger")(type("Other", (Sync,), {}))

    [error] = checks.run_checks(tags=["activejob"])

    assert error.id == "activejob.E012" and "'ledger'" in error.msg


def test_no_broker_runs_more_at_once_than_the_limit(broker_project):
    perform_all_later(Span(key, 0.05) for key in "ab" * 10)

    broker_project.drain("--threads=6")

    spans = ledger.read()
    assert len(spans) == 20 and not leftovers()
    assert [most_at_once(span[1:] for span in spans if span[0] == key) for key in "ab"] == [2, 2]


def test_a_long_job_keeps_its_slot_and_the_next_starts_within_a_second(server_project):
    server_project.lose_workers_after(1)
    HoldAlone.perform_later("first")
    waiter = HoldAlone.perform_later("second")
    server_project.start_worker("--threads=2")
    ledger.wait_for("first started")

    Note.perform_later("passed")
    let_pass(2)
    assert ledger.read() == ["first started", "passed"]

    ledger.write("go")
    wait_for_states(finished=3)
    first_ended = everything().order_by("pk")[0].finished_at
    assert (record_of(waiter).started_at - first_ended).total_seconds() < 1


def test_kills_never_put_more_live_jobs_on_a_key_than_its_limit(postgresql_project):
    perform_all_later(CountsTheLiving() for _ in range(80))
    workers = [postgresql_project.start_worker("--processes=2") for _ in range(2)]
    chance = random.Random(1)

    for runs in range(5, 65, 6):
        wait_until(lambda: len(ledger.read("living")) >= runs)
        ours = {pid for worker in workers for pid in children_of(worker.pid)}
        if victims := sorted(ours.intersection(pids_at_work())):
            os.kill(chance.choice(victims), signal.SIGKILL)

    wait_for_states(finished=80)
    assert max(ledger.read("living")) == 2 and len(ledger.read("living")) > 80
    wait_until(lambda: not leftovers())
