"""Order, waits and batches on each database."""
from collections import Counter
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from hypothesis import given, settings
from hypothesis import strategies as st

from django_activejob import ApplicationJob, perform_all_later
from django_activejob.adapters.database.queue import DatabaseQueue
from django_activejob.adapters.fetching.all_sources import Backend
from django_activejob.adapters.sending.dispatcher import Dispatcher
from django_activejob.core import clock
from django_activejob.core.queues import QueuePattern
from django_activejob.models import JobRecord
from django_activejob.worker.supervisor import pruning
from tests.sample.jobs import Noop, Note, RaiseTwice
from tests.support import ledger
from tests.support.project import make_due, record_of, states


class TellsTheTime(ApplicationJob):
    def perform(self):
        ledger.write(clock.now() >= self.scheduled_at)


class FansOut(ApplicationJob):
    def perform(self, depth):
        ledger.write(depth)
        perform_all_later(FansOut(depth - 1) for _ in range(3 if depth else 0))


def note(queue, priority=0, text=None):
    return Note(text or queue).set(queue=queue, priority=priority)


def test_lower_priorities_run_first_across_queues_and_each_queue_keeps_its_order(any_project):
    plan = []

    @settings(max_examples=200)
    @given(st.sampled_from(["a", "A", "b", "é"]), st.integers(-3, 3), st.integers())
    def collect(queue, priority, _):
        plan.append([priority, queue, len(plan)])

    collect()
    perform_all_later(note(entry[1], entry[0], entry) for entry in plan)
    any_project.drain()

    ran = ledger.read()
    assert [entry[0] for entry in ran] == sorted(entry[0] for entry in plan)
    assert sorted(ran, key=lambda entry: entry[:2]) == sorted(plan)


def test_listed_queues_are_served_in_order_by_exact_name_or_wildcard(any_project):
    names = ["mail_b", "Mail", "mai", "a_low", "mailx", "urgent", "mail_a", "urgent2", "m%"]
    perform_all_later(note(name, priority) for priority, name in enumerate(names))

    any_project.drain("--queues", " urgent, mail_*,*_low,m%,")

    assert ledger.read() == ["urgent", "mail_b", "mail_a", "a_low", "m%"]
    assert JobRecord.objects.filter(state="queued").count() == 4


def test_queues_are_named_with_or_without_the_prefix(project):
    project.configure(ACTIVEJOB={"QUEUE_NAME_PREFIX": "shop"})
    perform_all_later(map(note, "abc"))

    project.drain("--queues=a,shop_b")

    assert ledger.read() == ["a", "b"]


def test_a_job_that_waits_runs_when_it_is_due_and_not_before(any_project):
    any_project.start_worker()
    later = TellsTheTime.set(wait=3600).perform_later()
    TellsTheTime.set(wait=0.7).perform_later()

    ledger.wait_for(True)

    assert (ledger.read(), record_of(later).state) == ([True], "scheduled")


def test_a_time_in_the_past_means_now_and_a_far_one_is_kept(any_project):
    past = Noop.set(wait_until=datetime(1960, 1, 1, tzinfo=timezone.utc)).perform_later()
    far = Noop.set(wait_until=datetime(9000, 1, 1, tzinfo=timezone.utc)).perform_later()

    assert (record_of(past).state, record_of(far).scheduled_at) == ("queued", far.scheduled_at)


def test_every_job_runs_once_across_processes_and_threads(any_project):
    perform_all_later(Note(n).set(queue=f"q{n % 3}", wait=n % 2 / 100) for n in range(3000))

    any_project.drain("--processes=2", "--threads=4")

    assert sorted(ledger.read()) == list(range(3000))
    assert JobRecord.objects.filter(state="finished", executions=1).count() == 3000


def test_a_burst_also_runs_the_jobs_that_jobs_enqueue(any_project):
    FansOut.perform_later(4)

    any_project.drain("--processes=2", "--threads=2")

    assert Counter(ledger.read()) == {4: 1, 3: 3, 2: 9, 1: 27, 0: 81}


def test_enqueueing_takes_one_statement_and_bulk_few(any_project):
    with CaptureQueriesContext(connection) as one:
        Noop.perform_later()
    with CaptureQueriesContext(connection) as bulk:
        perform_all_later(Noop(n) for n in range(1000))

    assert (len(one), JobRecord.objects.count()) == (1, 1001)
    assert len(bulk) <= 12


def test_large_jobs_are_written_and_claimed_in_batches_of_bounded_size(any_project):
    perform_all_later(Noop("x" * 1_000_000) for _ in range(25))

    claims = DatabaseQueue(worker=1).fetch(QueuePattern("*"), 500)

    assert [len(claim.payload) // 1_000_000 for claim in claims] == [1] * 19
    assert states() == {"running": 19, "queued": 6}


def test_quick_jobs_are_claimed_and_completed_in_batches(any_project):
    perform_all_later(Noop() for _ in range(2000))

    any_project.drain("-v0")

    for column in ("started_at", "finished_at"):
        assert JobRecord.objects.values(column).distinct().count() < 200


@pytest.mark.server
@pytest.mark.parametrize("pattern", ["b*", "*"])
def test_postgresql_finds_a_queue_without_reading_its_jobs(open_project, pattern):
    open_project("postgresql")
    cursor = connection.cursor()
    cursor.execute("TRUNCATE activejob_jobrecord CASCADE")  # Drops earlier tests' dead entries.
    perform_all_later(Noop().set(queue="a") for _ in range(20_000))

    with CaptureQueriesContext(connection) as queries:
        DatabaseQueue(worker=1).fetch(QueuePattern(pattern), 10)

    cursor.execute(queries[0]["sql"].replace(";", "; EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) "))
    assert cursor.fetchone()[0][0]["Plan"]["Shared Hit Blocks"] < 30


def rows_read_by(action):
    """As each database counts its work."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            steps = []
            connection.connection.set_progress_handler(lambda: steps.append(1), 10)
            action()
            connection.connection.set_progress_handler(None, 0)
            return len(steps)
        if connection.vendor == "mysql":
            cursor.execute("FLUSH STATUS")
            action()
            cursor.execute("SHOW SESSION STATUS LIKE 'Handler_read%'")
            return sum(int(count) for _, count in cursor.fetchall())
        with transaction.atomic():
            count = "SELECT SUM(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class"
            count += " WHERE relname LIKE 'activejob%'"
            cursor.execute(count)
            [before] = cursor.fetchone()
            action()
            cursor.execute(count)
            return cursor.fetchone()[0] - before


def test_a_claim_does_not_read_the_backlog(any_project):
    perform_all_later(Noop() for _ in range(3000))
    queue = DatabaseQueue(worker=1)
    queue.fetch(QueuePattern("*"), 1)  # On PostgreSQL, it passes over earlier tests' dead rows.

    assert 0 < rows_read_by(lambda: queue.fetch(QueuePattern("*"), 10)) < 1000


def test_without_use_tz_the_repeated_hour_is_two_different_hours(any_project):
    any_project.configure(USE_TZ=False)
    repeated = datetime(2030, 10, 27, 2, 30)
    jobs = [Noop.set(wait_until=repeated.replace(fold=fold)).perform_later() for fold in (1, 0)]

    records = JobRecord.objects.order_by("scheduled_at")
    assert [record.job_id for record in records] == [jobs[1].job_id, jobs[0].job_id]
    assert [(each.scheduled_at, each.scheduled_at.fold) for each in records] == [
        (repeated, 0),
        (repeated, 1),
    ]
    assert jobs[0].scheduled_at - jobs[1].scheduled_at == timedelta(hours=1)
    assert records.filter(scheduled_at__lte=repeated).count() == 1


def test_without_use_tz_jobs_wait_and_retry_on_time(any_project):
    any_project.configure(USE_TZ=False)
    Note.set(wait=0.001).perform_later("due")
    Note.set(wait=1800).perform_later("not due")
    retried = RaiseTwice.perform_later()

    any_project.drain()

    assert sorted(ledger.read()) == ["due", "ran"]
    due = record_of(retried).scheduled_at.replace(tzinfo=ZoneInfo("Europe/Berlin"))
    assert 3500 < due.timestamp() - clock.now().timestamp() <= 3600


def test_a_pass_of_housekeeping_costs_sqlite_no_more_behind_a_larger_backlog(project):
    def steps_with(backlog):
        perform_all_later(Noop().set(wait=60 if n % 2 else 0) for n in range(backlog))
        JobRecord.objects.filter(state="queued").update(state="finished", finished_at=long_ago)
        JobRecord.objects.filter(state="scheduled").update(state="retrying")
        make_due()
        return rows_read_by(one_pass)

    def one_pass():
        assert pruning.Pruner().prune() and Dispatcher().dispatch()
        assert Backend(["*"]).count_suspects() == 0

    long_ago = clock.now() - timedelta(days=2)
    few = steps_with(2000)

    assert steps_with(8000) < 1.1 * few
