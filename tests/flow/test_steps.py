"""``step``, ``iterate`` and ``report_progress``."""
import json
import os
import signal
import time
from contextlib import nullcontext
from decimal import Decimal

import pytest
from django.db import connection, transaction
from django.db.models import Count, F, Window
from django.db.models.functions import Lower, RowNumber
from hypothesis import given, settings
from hypothesis import strategies as st

from django_activejob import (
    ApplicationJob,
    Batch,
    InvalidStep,
    operations,
    perform_all_later,
    rescue_from,
    retry_on,
)
from django_activejob.flow.steps import paging
from django_activejob.models import Attempt, JobRecord
from tests.flow.support import Hand, state_of
from tests.sample.models import Holiday, Order, Price, Tally, Ticket
from tests.support import ledger
from tests.support.project import jobs_command, record_of, states, wait_for_states
from tests.support.waiting import wait_until


def note(entry):
    """It fails the first time that it meets each entry on the page "traps"."""
    ledger.write(entry)
    if entry in ledger.read("traps") and ledger.read().count(entry) == 1:
        raise RuntimeError(entry)


@retry_on(RuntimeError, wait=0, attempts=None)
class Import(ApplicationJob):
    def perform(self, items):
        assert self.step("fetch", note, "fetch") is None
        for item in self.iterate("rows", items):
            note(item)
        self.step("report", lambda: note("report"))


class Nested(Import):
    def perform(self):
        for letter in self.iterate("letters", "ab"):
            self.step("open", note, letter)
            for digit in self.iterate("digits", "12"):
                note(letter + digit)


class Runs(ApplicationJob):
    """Calls the function that the test has put here."""

    body = None

    def perform(self):
        return type(self).body(self)


class Trudges(ApplicationJob):
    def perform(self):
        ledger.write(os.getpid(), "pids")
        self.step("first", ledger.write, "first", page="steps")
        for number in self.iterate("numbers", range(10_000)):
            ledger.write(number)
            self.report_progress(number + 1, 10_000)
            time.sleep(0 if ledger.read("hurry") else 0.02)
            if number > 300 and ledger.read("hurry"):
                break


class Rescues(ApplicationJob):
    def perform(self):
        raise RuntimeError

    @rescue_from(RuntimeError)
    def tidy(self, error):
        for name in ("first", "second"):
            self.step(name, note, name)


class Reports(ApplicationJob):
    def perform(self, lasts=None):
        Order.objects.exists()
        for done in range(1, 30_001):
            self.report_progress(done, 40_000)
        time.sleep(lasts) if lasts else ledger.wait_for("go")


class ReportsAtomically(Reports):
    atomic = True


@pytest.fixture
def run(monkeypatch):
    """Runs a function as a job in a queue, and returns that job's row."""

    def run_as_a_job(body):
        monkeypatch.setattr(Runs, "body", body)
        job = Runs.perform_later()
        Hand().work_off()
        return record_of(job)

    return run_as_a_job


def resumed_after_each(rows):
    """What a job sees of them if it is suspended after each one."""
    seen, hand = [], Hand()
    hand.is_stopping = True
    Runs.body = lambda job: [seen.append(row) for row in job.iterate("rows", rows)]
    job = Runs.perform_later()
    hand.work_off()
    assert state_of(job) == "finished", record_of(job).error_message
    return seen


def trap(*entries):
    for entry in entries:
        ledger.write(entry, "traps")


@pytest.mark.parametrize("adapter_name", ["database", "inline"])
def test_a_retry_skips_the_finished_steps_and_items(project, settings, adapter_name):
    settings.QUEUE_ADAPTER = adapter_name
    trap("b", "report")

    Import.perform_later(["a", "b", "c"])
    Hand().work_off()

    assert ledger.read() == ["fetch", "a", "b", "b", "c", "report", "report"]


def test_a_retry_by_a_person_resumes_too_and_a_finished_job_keeps_no_checkpoint(any_project, run):
    trap(2)
    record = run(lambda job: [note(each) for each in job.iterate("numbers", range(4))])
    assert record.state == "failed"

    operations.retry(JobRecord.objects.all(), "a person")
    Hand().work_off()

    assert ledger.read() == [0, 1, 2, 2, 3] and JobRecord.objects.get().checkpoint is None


def test_steps_inside_a_loop_belong_to_its_item(project):
    trap("a2", "b", "b2")

    Nested.perform_later()
    Hand().work_off()

    assert ledger.read() == ["a", "a1", "a2", "a2", "b", "b", "b1", "b2", "b2"]


def test_a_stopping_worker_suspends_the_job_with_no_attempt_used(any_project, log):
    job, hand = Import.perform_later(["a", "b"]), Hand()
    hand.is_stopping = True

    hand.run(hand.claim())
    assert ledger.read() == ["fetch"] and state_of(job) == "queued"
    hand.work_off()

    assert ledger.read() == ["fetch", "a", "b", "report"] and record_of(job).executions == 1
    assert not Attempt.objects.exists() and {each.levelname for each in log.records} == {"INFO"}


def test_a_run_that_was_taken_for_dead_stops_at_its_next_checkpoint(any_project):
    job, frozen = Import.perform_later(["a", "b"]), Hand(2)
    claims = frozen.claim()
    frozen.die()

    frozen.run(claims)

    assert ledger.read() == ["fetch"] and record_of(job).checkpoint is None


def test_perform_now_runs_every_step_each_time_and_needs_no_table(adapter):
    for job in (Import(["a"]), Import.perform_later(["a"])):
        job.perform_now(), job.perform_now()

    assert ledger.read() == ["fetch", "a", "report"] * 4


def test_a_querysets_order_is_honoured_across_pages_and_runs(any_project, monkeypatch):
    monkeypatch.setattr(paging, "ROWS_PER_PAGE", 2)
    monkeypatch.setattr(Runs, "body", None)
    Order.objects.bulk_create(Order(name=name) for name in "bab")
    Ticket.objects.bulk_create(Ticket() for _ in range(3))
    Holiday.objects.bulk_create(Holiday(f"2022-01-0{day}") for day in (3, 1, 2))
    Price.objects.bulk_create(Price(amount) for amount in (3, 1, 2))
    Price.objects.update(amount=F("amount") * Decimal("1.0721"))  # SQLite keeps all the digits.
    orders = Order.objects

    for rows, expected in [
        (orders, orders.order_by("pk")),
        (orders.order_by("-name"), orders.order_by("-name", "pk")),
        (orders.order_by(F("name").desc(), "-id"), orders.order_by("-name", "-pk")),
        (orders.order_by("name").reverse(), orders.order_by("-name", "-pk")),
        (orders.values("name"), orders.order_by("pk").values("name")),
        (orders.values_list("name"), [("b",), ("a",), ("b",)]),
        (orders.order_by("name").values_list("name", flat=True), "abb"),
        (orders.annotate(n=Count("name")).only("pk"), orders.order_by("pk")),
        (Price.objects.all(), Price.objects.order_by("pk")),
        (Ticket.objects.all(), Ticket.objects.order_by("pk")),
        (Holiday.objects.order_by("-day"), Holiday.objects.order_by("-day")),
    ]:
        assert resumed_after_each(rows) == list(expected)


@settings(max_examples=25)
@given(
    numbers=st.lists(st.integers(0, 5), max_size=12),
    changes=st.lists(st.tuples(st.integers(0, 5), st.integers(0, 11)), max_size=12),
    order=st.sampled_from(["pk", "-pk", "number", "-number"]),
)
def test_rows_that_come_and_go_make_no_other_row_be_missed_or_repeated(
    project, monkeypatch, numbers, changes, order
):
    monkeypatch.setattr(paging, "ROWS_PER_PAGE", 3)
    Tally.objects.all().delete()
    pks = [Tally.objects.create(number=number).pk for number in numbers]
    seen, left = [], iter(changes)

    for row in Runs().iterate("rows", Tally.objects.order_by(order)):
        seen.append(row.pk)
        for added, doomed in [next(left, (None, None))]:
            if added is not None:
                Tally.objects.create(number=added)
                Tally.objects.filter(pk__in=pks[doomed : doomed + 1]).delete()

    stayed = Tally.objects.filter(pk__in=pks).order_by(order, "pk").values_list("pk", flat=True)
    assert [pk for pk in seen if pk in stayed] == list(stayed) and len(set(seen)) == len(seen)


def test_a_loop_may_delete_each_row(project, monkeypatch):
    monkeypatch.setattr(paging, "ROWS_PER_PAGE", 2)
    Order.objects.bulk_create(Order() for _ in range(5))

    assert len([order.delete() for order in Runs().iterate("orders", Order.objects.all())]) == 5


@pytest.mark.parametrize(
    "items, message",
    [
        (lambda: {1, 2}, r"could not find its place again in a set. .* sorted\(items\)"),
        (lambda: (n for n in [1]), "in a generator"),
        (lambda: Order.objects.all()[:5], "sliced"),
        (lambda: Order.objects.order_by("?"), r"order by '\?'. .* order_by\('pk'\)"),
        (lambda: Order.objects.order_by(Lower("name")), "cannot resume an order by Lower"),
        (lambda: Attempt.objects.order_by("record__state"), "order by 'record__state'"),
        (lambda: JobRecord.objects.order_by("started_at"), "which can be NULL"),
        (lambda: Order.objects.annotate(n=Window(RowNumber())), "cannot page a Window"),
        (lambda: JobRecord.objects.values_list("pk", "attempts__number"), "to-many relation"),
        (lambda: JobRecord.objects.annotate(n=F("attempts__number") + 1), "to-many relation"),
        (lambda: Order.objects.union(Order.objects.all()), "union"),
        (lambda: Order.objects.values("name").distinct(), "distinct or grouped values"),
        (lambda: Order.objects.values("name").annotate(Count("pk")), "distinct or grouped values"),
    ],
)
def test_what_cannot_be_resumed_is_refused_with_the_fix(items, message):
    with pytest.raises(InvalidStep, match=message):
        Runs().iterate("rows", items())


def in_a_transaction(job):
    with transaction.atomic():
        list(job.iterate("rows", [1]))


def in_a_batch(job):
    with Batch():
        job.step("members", int)


async def in_async_code(job):
    job.step("fetch", int)


@pytest.mark.parametrize(
    "body, message",
    [
        (lambda job: job.step("fetch", None), "without calling it"),
        (lambda job: job.step(print, print), "A step's name has 1 to 200 characters"),
        (lambda job: [job.step("same", int) for _ in range(2)], "two steps named 'same'"),
        (lambda job: list(zip(job.iterate("a", "12"), job.iterate("b", "12"))), "take turns"),
        (lambda job: job.report_progress("3", 10), "takes numbers from 0 to 10**18, not '3'"),
        (lambda job: job.report_progress(1, float("nan")), "takes numbers from 0"),
        (lambda job: job.report_progress(10**400), "takes numbers from 0"),
        (lambda job: job.iterate("a", "12", chunks_of=0), "a whole number from 1 for chunks_of"),
        (lambda job: perform_all_later(Runs() for _ in job.iterate("a", "12")), "chunks_of=1000"),
        (in_a_transaction, "cannot be inside a transaction"),
        (in_a_batch, "cannot be inside a batch's block"),
        (in_async_code, "cannot be called from async code"),
    ],
)
def test_a_misuse_fails_the_job_with_the_fix(project, run, body, message):
    assert message in run(body).error_message
    with pytest.raises(InvalidStep), transaction.atomic():  # As in a TestCase.
        Runs.perform_now()


def test_a_callers_own_transaction_or_batch_is_no_misuse(project):
    with transaction.atomic(), Batch():
        Import.perform_now([])

    assert ledger.read() == ["fetch", "report"]


def test_chunks_are_finished_as_a_whole(project, run):
    trap([2, 3])
    run(lambda job: [note(chunk) for chunk in job.iterate("numbers", range(5), chunks_of=2)])

    operations.retry(JobRecord.objects.all(), "a person")
    Hand().work_off()

    assert ledger.read() == [[0, 1], [2, 3], [2, 3], [4]]


def test_a_step_that_asks_for_a_retry_is_not_finished_and_nothing_follows_it(project, run):
    def poll(job):
        ledger.write("poll")
        if job.executions < 3:
            job.retry_job()

    run(lambda job: [job.step("submit", note, "submit"), job.step("poll", poll, job), note("end")])

    assert ledger.read() == ["submit", "poll", "poll", "poll", "end"]


@pytest.mark.parametrize("is_killed", [True, False])
def test_what_a_finished_step_put_in_the_metadata_is_there_on_resuming(
    project, monkeypatch, is_killed
):
    def body(job):
        job.step("create", job.metadata.update, remote_id=7)
        job.step("use", lambda: ledger.write(job.metadata["remote_id"]))

    monkeypatch.setattr(Runs, "body", body)
    Runs.perform_later()
    hand = Hand(2)
    hand.is_stopping = True
    (hand.perform if is_killed else hand.run)(hand.claim())
    hand.die()

    Hand().work_off()

    assert ledger.read() == [7]


def test_a_break_leaves_neither_its_items_steps_nor_their_scope_behind(project, run):
    def body(job):
        for _ in job.iterate("outer", range(1100)):
            for _ in job.iterate("inner", "ab"):
                job.iterate("never begun", "")
                break
        held = job.iterate("held", "ab")
        for _ in held:
            break
        job.step("mail", int)
        raise ValueError

    assert json.loads(run(body).checkpoint).keys() == {"outer", "mail", "_aj_symbol_keys"}


def test_a_handlers_steps_are_not_suspended(project):
    job, hand = Rescues.perform_later(), Hand()
    hand.is_stopping = True

    hand.run_next()

    assert ledger.read() == ["first", "second"] and state_of(job) == "finished"


def test_a_job_may_have_attributes_of_its_own_by_the_likely_names(project, run):
    names = ["_progress", "_controls", "_delivery", "batch", "step"]

    assert run(lambda job: vars(job).update(dict.fromkeys(names, 0.5))).state == "finished"


def test_a_key_that_cannot_be_saved_is_refused_before_any_row(project, run, monkeypatch):
    Order.objects.create()
    name = Order._meta.get_field("name")
    monkeypatch.setattr(name, "from_db_value", lambda *args: object(), raising=False)

    record = run(lambda job: [note(1) for _ in job.iterate("a", Order.objects.order_by("name"))])

    assert "cannot find its place again by name, id" in record.error_message and not ledger.read()


def test_mariadb_refuses_an_order_by_a_text_of_which_it_sorts_only_the_start(server_project):
    rows = JobRecord.objects.order_by("payload")

    with pytest.raises(InvalidStep) if connection.vendor == "mysql" else nullcontext():
        assert list(Runs().iterate("rows", rows)) == []


@pytest.mark.parametrize(
    "options",
    [{"isolation_level": 2}, {"options": "-c default_transaction_isolation=serializable"}],
)
def test_progress_does_not_fail_an_atomic_job_above_read_committed(postgresql_project, options):
    postgresql_project.settings["DATABASES"]["default"]["OPTIONS"] = options
    ReportsAtomically.perform_later(lasts=0.8)

    postgresql_project.drain()

    assert states() == {"finished": 1}


def test_the_async_adapter_suspends_its_jobs_at_exit(project):
    script = "from tests.flow.test_steps import *; Trudges.perform_later(); ledger.wait_for(2)"

    project.manage("shell", "-c", script, settings={"QUEUE_ADAPTER": "async"}).succeed()

    assert states() == {"queued": 1}


def test_an_atomic_job_has_no_steps():
    with pytest.raises(InvalidStep, match="atomic = True is one transaction"):
        ReportsAtomically().step("fetch", print)


def test_progress_costs_the_job_no_query_and_its_last_value_is_kept(any_project, monkeypatch):
    def report(job):
        with connection.execute_wrapper(lambda *call: pytest.fail("A query was sent.")):
            for done in range(1000):
                job.report_progress(done + job.priority, total=None if job.priority else 1000)

    monkeypatch.setattr(Runs, "body", report)
    jobs = [Runs.set(priority=priority).perform_later() for priority in (0, 0, 1)]
    Hand().run_next(3)
    Hand().work_off()

    assert [record_of(job).progress for job in jobs[1:]] == [
        {"done": 999, "total": 1000},
        {"done": 1000, "total": None},
    ]


def assert_that_progress_shows(project, job):
    project.start_worker()
    wait_until(JobRecord.objects.filter(state="running", progress__done=30_000).exists)
    assert "[###############-----] 75%, 30,000 of 40,000" in jobs_command("show", job.job_id)
    ledger.write("go")
    wait_for_states(finished=1)


def test_progress_shows_while_an_atomic_job_runs(server_project):
    assert_that_progress_shows(server_project, ReportsAtomically.perform_later())


def test_progress_shows_for_a_job_that_came_from_a_broker_with_no_row(broker_project):
    assert_that_progress_shows(broker_project, Reports.perform_later())


def assert_that_it_resumes(project, start_worker):
    job = Trudges.perform_later()
    worker = start_worker()
    wait_until(lambda: len(ledger.read()) > 5)
    worker.signal(signal.SIGTERM)
    worker.succeed()
    assert state_of(job) == "queued" and ledger.read() == list(range(len(ledger.read())))

    project.start_worker()
    stopped_at = len(ledger.read())
    wait_until(lambda: (record_of(job).progress or {}).get("done", 0) > stopped_at + 5)
    saved = record_of(job).progress["done"]
    os.kill(ledger.read("pids")[-1], signal.SIGKILL)
    ledger.write(True, "hurry")
    wait_for_states(finished=1, timeout=60)

    numbers = ledger.read()
    repeated = {number for number in numbers if numbers.count(number) > 1}
    assert set(numbers) == set(range(302)) and min(repeated, default=saved) >= saved - 1
    assert ledger.read("steps") == ["first"] and record_of(job).executions == 1


def test_a_job_resumes_after_a_sigterm_and_after_a_sigkill(server_project):
    assert_that_it_resumes(server_project, server_project.start_worker)


def test_a_job_resumes_alike_on_every_broker(broker_project):
    assert_that_it_resumes(broker_project, broker_project.start_worker)


def test_a_job_under_rqworker_heeds_its_warm_shutdown(project, redis_server):
    project.use("rq", redis_server)
    assert_that_it_resumes(project, lambda: project.manage("rqworker", "default"))


def test_a_brokers_job_that_is_cut_short_between_checkpoints_goes_back_once(redis_project):
    Reports.perform_later()
    worker = redis_project.start_worker("--shutdown-timeout=0")
    wait_until(JobRecord.objects.exists)

    worker.signal(signal.SIGTERM)
    worker.succeed()

    assert states() == {"queued": 1} and JobRecord.objects.get().state == "queued"
