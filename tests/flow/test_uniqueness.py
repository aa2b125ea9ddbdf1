"""``@unique`` and ``@debounce``."""
import json
from dataclasses import dataclass
from datetime import timedelta
from operator import itemgetter

import pytest
from django.db import connection, connections, transaction
from django.utils import timezone
from freezegun import freeze_time

from django_activejob import (
    ApplicationJob,
    InvalidOption,
    after_enqueue,
    around_enqueue,
    debounce,
    limit_concurrency,
    operations,
    perform_all_later,
    retry_on,
    unique,
)
from django_activejob.adapters.sending.due_rows import catch_up
from django_activejob.models import JobRecord, Tie
from tests.flow.support import Hand, leftovers, state_of
from tests.sample.jobs import Note
from tests.sample.models import Order
from tests.support import ledger
from tests.support.project import make_due, record_of, states, wait_for_states


@unique()
class Index(ApplicationJob):
    def perform(self, x, deep=False, *, fails=False, twin=False):
        ledger.write("ran")
        if twin and len(ledger.read()) == 1:
            ledger.write(type(self).perform_later(x, twin=True) is not None)
        if fails:
            raise RuntimeError


@unique(until=" Finished ")
class IndexAlone(Index):
    pass


@retry_on(RuntimeError, wait=3600, attempts=2)
@unique(key=lambda x: x)
class Retried(Index):
    pass


@retry_on(RuntimeError, wait=3600, attempts=2)
@unique(key=lambda x: x, until="finished")
class RetriedAlone(Index):
    pass


@limit_concurrency(to=1)
class IndexInTurn(Index):
    pass


@debounce(10, key=lambda page: page, longest=25)
class Render(ApplicationJob):
    def perform(self, page, version=0):
        ledger.write([page, version])
        if version == "again":
            Render.perform_later(page, "while running")


@debounce(1, key=lambda page: page)
class RenderSoon(Render):
    pass


RACER = """
import django; django.setup()
import json, multiprocessing
from contextlib import nullcontext
from django.db import transaction
from tests.flow.test_uniqueness import Index

def race(key, is_in_transaction):
    with transaction.atomic() if is_in_transaction else nullcontext():
        start.wait(20)
        job = Index.perform_later(key)
        start.wait(20)  # All have returned before any commits.
    return job is not None

start = multiprocessing.Barrier(20)
with multiprocessing.Pool(20) as pool:
    for kind in %s:
        print(json.dumps(sum(pool.starmap(race, [(kind, kind)] * 20, chunksize=1))))
"""


def everything():
    return JobRecord.objects.all()


def test_a_twin_is_dropped_until_the_first_has_started(any_project):
    first = Index.perform_later(1, twin=True)

    assert Index.perform_later(1, twin=True) is None and Index.perform_later(2)
    Hand().work_off()

    assert ledger.read() == ["ran", True, "ran", "ran"] and state_of(first) == "finished"
    assert not Tie.objects.exists() and not leftovers()


def test_until_finished_also_drops_a_twin_while_the_first_runs(any_project):
    IndexAlone.perform_later(1, twin=True)

    Hand().work_off()

    assert ledger.read() == ["ran", False] and IndexAlone.perform_later(1, twin=True)


@pytest.mark.parametrize(
    "first, second",
    [
        (Index(1), Index(x=1)),
        (Index(1), Index(1, False, fails=False)),
        (Index(1, deep=2, twin=3), Index(twin=3, deep=2, x=1)),
        (Index({"a": 1, "b": {2: 0, 3: 0}}), Index({"b": {3: 0, 2: 0}, "a": 1})),
        (Index({0, 8, 16}), Index({16, 8, 0})),
    ],
)
def test_the_default_key_is_the_arguments_as_perform_gets_them(adapter, first, second):
    assert perform_all_later(first, second) == 1


@pytest.mark.parametrize("other", [Index(2), Index("1"), Index(True), Index(1, 0), IndexAlone(1)])
def test_other_arguments_or_another_class_make_no_twin(adapter, other):
    assert perform_all_later(Index(1), other) == 2


@dataclass
class First:
    def __call__(self, anything):
        return anything


@pytest.mark.parametrize(
    "key, twin, other",
    [
        (str.strip, [" bob", "x"], ["o", "bb"]),
        (lambda name, kind="pdf": (name, kind), ["bob", "x"], ["ann", "b"]),
        (lambda text: text, ["ann", "b"], ["bob", "x"]),
        (lambda **named: named, ["bob", "b"], ["bob", "x"]),
        (lambda *values: values, ["bob", "b"], ["bob", "x"]),
        (itemgetter(0), ["bill", "x"], ["ann", "b"]),
        (First(), ["bob", "x"], ["ann", "b"]),
    ],
)
def test_a_key_gets_the_arguments_that_it_asks_for(adapter, key, twin, other):
    cls = unique(key)(type("Keyed", (ApplicationJob,), {"perform": lambda self, name, text: None}))
    cls.perform_later(text="b", name="bob")

    assert cls.perform_later(*twin) is None and cls.perform_later(*other)


def test_twins_in_one_bulk_call_make_one_job_each(any_project):
    orders = [Order.objects.create() for _ in range(3)]

    assert perform_all_later(Index(order) for order in orders * 400) == 3
    assert states() == {"queued": 3}


def test_no_callback_hears_of_a_dropped_twin_as_enqueued(project, adapter):
    @unique()
    class Noisy(Note):
        @after_enqueue
        def note(self):
            ledger.write("enqueued")

    class Enclosed(Noisy):
        @around_enqueue
        def enclose(self):
            yield

    jobs = [cls.perform_later() for cls in (Noisy, Noisy, Enclosed, Enclosed)]

    assert list(map(bool, jobs)) == [True, False] * 2 and ledger.read() == ["enqueued"] * 2


def test_in_a_transaction_it_is_decided_after_the_commit(any_project):
    first = Index.perform_later(1)
    with transaction.atomic():
        twins = [Index.perform_later(key) for key in (1, 2, 2)]
        assert all(twins)

    assert list(map(state_of, [first, *twins])) == ["queued", None, "queued", None]


def test_a_rollback_leaves_no_key(any_project):
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        Index.perform_later(1)
        1 / 0

    assert Index.perform_later(1) and states() == {"queued": 1}


def test_a_transaction_on_another_database_is_waited_for(project):
    with transaction.atomic(using="other"):
        assert Index.perform_later(1) and Index.perform_later(1)
        assert states() == {}

    assert states() == {"queued": 1}


def test_a_twin_that_started_before_the_commit_does_not_swallow_the_job(server_project):
    Index.perform_later(1)
    with transaction.atomic():
        job = Index.perform_later(1)
        server_project.drain()
        assert ledger.read() == ["ran"]

    assert state_of(job) == "queued"


def test_a_crash_right_after_the_commit_still_leaves_one_job(any_project):
    with transaction.atomic():
        perform_all_later(Index(1), Index(1))
        connection.run_on_commit.clear()

    Hand().work_off()

    assert ledger.read() == ["ran"] and not leftovers()


def test_twenty_processes_make_one_job_and_none_waits_for_anothers_transaction(server_project):
    output = server_project.python("-c", RACER % [False, True]).succeed()

    assert list(map(json.loads, output.split())) == [1, 20] and states() == {"queued": 2}


def test_twenty_processes_on_sqlite_make_one_job(project):
    assert project.python("-c", RACER % [False]).succeed().split() == ["1"]


@pytest.mark.parametrize("cls, waits_for_the_retry", [(Retried, False), (RetriedAlone, True)])
def test_a_jobs_own_retry_is_never_dropped(any_project, cls, waits_for_the_retry):
    first = cls.perform_later(1, fails=True)
    Hand().work_off()

    twin = cls.perform_later(1)
    make_due()
    Hand().work_off()

    assert (twin is None) == waits_for_the_retry
    assert record_of(first).executions == 2 and not leftovers()


@pytest.mark.parametrize("cls", [Retried, RetriedAlone])
def test_a_failed_job_frees_its_key_and_can_be_retried_beside_its_twin(any_project, cls):
    first = cls.perform_later(1, fails=True)
    for _ in range(2):
        make_due()
        Hand().work_off()
    twin = cls.perform_later(1)

    assert operations.retry(everything().filter(job_id=first.job_id), "a person") == 1
    assert states() == {"queued": 2} and cls.perform_later(1) is None
    for _ in range(2):
        make_due()
        Hand().work_off()
    assert [state_of(first), state_of(twin)] == ["failed", "finished"] and not leftovers()


def test_a_job_that_crashed_runs_again_beside_its_twin(any_project):
    Index.perform_later(1)
    dying = Hand(2)
    dying.perform(dying.claim())
    assert Index.perform_later(1)

    dying.die()
    Hand().work_off()

    assert states() == {"finished": 2} and not Tie.objects.exists()


def test_a_job_that_is_discarded_or_deleted_swallows_no_twin(project):
    Index.perform_later(1)
    operations.discard(everything(), "a person")
    assert Index.perform_later(1)
    everything().delete()
    assert Index.perform_later(1)


def test_a_job_that_waits_for_a_slot_keeps_its_key(project):
    assert [bool(IndexInTurn.perform_later(key)) for key in (1, 2, 2)] == [True, True, False]
    assert states() == {"queued": 1, "blocked": 1}


def test_a_burst_runs_once_with_the_last_arguments_after_the_last_wait(any_project):
    start = timezone.now()
    for version, seconds in enumerate([0, 4, 9]):
        with freeze_time(start + timedelta(seconds=seconds)):
            last = Render.perform_later("home", version)
    Render.perform_later("about")

    assert record_of(last).scheduled_at == start + timedelta(seconds=19)
    make_due()
    Hand().work_off()
    assert sorted(ledger.read()) == [["about", 0], ["home", 2]] and not Tie.objects.exists()


def test_a_burst_that_goes_on_runs_no_later_than_longest_after_its_first(any_project):
    start = timezone.now().replace(microsecond=0)
    for version, seconds in enumerate([0, 8, 16, 24, 26, 27]):
        with freeze_time(start + timedelta(seconds=seconds)):
            Render.perform_later("home", version)

    rows = everything().order_by("pk").values_list("state", "scheduled_at")
    assert [(state, (due - start).total_seconds()) for state, due in rows] == [
        ("queued", 25),
        ("scheduled", 37),
    ]


def test_an_enqueue_while_the_job_is_due_or_runs_is_never_dropped(any_project):
    Render.perform_later("home", "again")
    make_due()
    catch_up()
    Render.perform_later("home", "while queued")
    assert states() == {"queued": 1, "scheduled": 1}

    for _ in range(2):
        Hand().work_off()
        make_due()

    assert ledger.read() == [["home", "again"], ["home", "while running"]]


def test_a_burst_in_transactions_keeps_the_last_to_commit(any_project):
    for version in range(3):
        with transaction.atomic():
            Render.perform_later("home", version)
            transaction.set_rollback(version == 2)

    make_due()
    Hand().work_off()

    assert ledger.read() == [["home", 1]]


def test_a_slow_transactions_job_waits_as_long_as_the_later_one_that_it_replaces(project):
    with transaction.atomic(using="other"), freeze_time(timezone.now() - timedelta(seconds=20)):
        slow = Render.perform_later("home", "slow")
        commit = connections["other"].run_on_commit.pop()[1]
    quick = Render.perform_later("home", "quick")

    commit()

    assert states() == {"scheduled": 1}
    assert record_of(slow).scheduled_at == min(
        quick.scheduled_at, slow.enqueued_at + timedelta(seconds=25)
    )


def test_twins_work_alike_on_every_broker(broker_project):
    assert [bool(Index.perform_later(1)) for _ in range(3)] == [True, False, False]
    for version in range(3):
        RenderSoon.perform_later("home", version)

    broker_project.start_worker()

    wait_for_states(finished=2)
    assert sorted(ledger.read(), key=str) == [["home", 2], "ran"] and not leftovers()


def test_the_test_adapter_keeps_one_job_of_a_key_until_that_is_performed(project, adapter):
    Index.perform_later(1)
    assert Index.perform_later(1) is None
    adapter.enqueued[0].perform_now()
    assert Index.perform_later(1)

    adapter.clear()
    first = Render.perform_later("home", 0)
    Render.perform_later("home", 1)
    with transaction.atomic():
        Render.perform_later("home", 2)
        transaction.set_rollback(True)
    [job] = adapter.enqueued
    assert job.args == ("home", 1) and job.scheduled_at >= first.enqueued_at + timedelta(seconds=10)


def test_inline_and_perform_now_run_each_at_once(inline):
    for _ in range(2):
        Index.perform_later(1), Render.perform_later("home"), Index.perform_now(1)

    assert len(ledger.read()) == 6


@pytest.mark.parametrize(
    "declare, message",
    [
        (lambda: unique(Note), r"needs parentheses, as in @unique\(\)"),
        (lambda: unique(until="done"), "must be 'started' or 'finished'"),
        (lambda: debounce("5s"), "wait must be a number of seconds"),
        (lambda: debounce(10, longest=5), "longest is shorter than wait"),
        (lambda: debounce(1)(unique()(type("Both", (Note,), {}))), "Keep one"),
    ],
)
def test_a_bad_declaration_is_refused_as_the_class_is_defined(declare, message):
    with pytest.raises(InvalidOption, match=message):
        declare()
