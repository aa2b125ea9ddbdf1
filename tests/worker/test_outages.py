"""Databases that drop connections, stop, go silent, or stand behind a pooler or a router."""
import asyncio
import socket
from collections import Counter

import pytest
from asgiref.sync import sync_to_async
from django.db import connection, connections, transaction

from django_activejob import ApplicationJob, discard_on, perform_all_later
from django_activejob.models import JobRecord
from tests.sample.jobs import Hold, Note, Raise, RaiseTwice
from tests.sample.models import Order, Tally
from tests.sample.unruly import Bumps, Poison, Tallies
from tests.support import ledger
from tests.support.project import jobs_command, make_due, record_of, states, wait_for_states
from tests.support.proxy import Proxy
from tests.support.servers import PgBouncer
from tests.support.waiting import let_pass, wait_until


class UsesEveryAlias(ApplicationJob):
    def perform(self):
        ledger.write([Order.objects.using(alias).count() for alias in connections])


class Queries(ApplicationJob):
    def perform(self, statement):
        with connection.cursor() as cursor:
            cursor.execute(statement)
            ledger.write(list(map(str, cursor.fetchone())))


@discard_on(Exception)
class OnlyLoads(ApplicationJob):
    def perform(self, order):
        ledger.write(order.pk)


class LocksAndQueries(ApplicationJob):
    def perform(self, tally):
        with transaction.atomic():
            Tally.objects.filter(pk=tally.pk).update(number=1)
            Order.objects.filter(name="swallow me").count()


@discard_on(Exception)
class TalliesAndHolds(Hold):
    atomic = True

    def perform(self):
        Tally.objects.create(number=1)
        super().perform()


class LingersOverRows(ApplicationJob):
    def perform(self):
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
            for _ in cursor:
                let_pass(4)
        Order.objects.create()


class QueriesFromALoop(ApplicationJob):
    def perform(self):
        asyncio.run(sync_to_async(Order.objects.count)())


class TellsItsKeepalive(ApplicationJob):
    def perform(self):
        with socket.fromfd(connection.cursor().connection.fileno(), 0, 0) as stream:
            ledger.write(stream.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE))


def sleep_statement(seconds):
    return f"SELECT {'pg_sleep' if connection.vendor == 'postgresql' else 'SLEEP'}({seconds})"


def enqueue_backlog(count):
    """Jobs whose only query is the one that loads their argument, behind one that holds."""
    Order.objects.bulk_create(Order() for _ in range(count))
    perform_all_later([Hold(), *map(OnlyLoads, Order.objects.all())])
    return list(Order.objects.values_list("pk", flat=True))


def assert_each_ran_once(pks, worker):
    wait_for_states(finished=len(pks) + 1, timeout=60)
    assert Counter(ledger.read()) == Counter([*pks, "held started", "go", "held ended"])
    assert set(JobRecord.objects.values_list("executions", flat=True)) == {1}
    assert "Worker process" not in worker.output and "Replacing" not in worker.output


@pytest.mark.parametrize("max_age", [0, 60, None])
def test_the_job_after_the_server_ended_all_idle_connections_succeeds(server_project, max_age):
    databases = server_project.server.databases(CONN_MAX_AGE=max_age)
    worker = server_project.start_worker(settings={"DATABASES": databases})

    for count in range(1, 5):
        perform_all_later(UsesEveryAlias(), QueriesFromALoop())
        wait_for_states(finished=2 * count)
        connections.close_all()
        assert server_project.server.end_sessions() >= 3

    assert "WARNING" not in worker.output


@pytest.mark.server
def test_a_connection_that_the_server_ended_is_set_up_afresh(open_project):
    project = open_project("mariadb")
    project.start_worker()

    for count in (1, 2):
        Queries.perform_later("SELECT @@tx_isolation")
        wait_for_states(finished=count)
        connections.close_all()
        project.server.end_sessions()

    assert ledger.read() == [["READ-COMMITTED"]] * 2


def test_the_same_worker_drains_the_backlog_after_its_database_was_stopped(server_project):
    pks = enqueue_backlog(3000)
    worker = server_project.start_worker("--processes=2", "--threads=2")
    wait_until(lambda: len(ledger.read()) > 100)

    with server_project.server.stopped():
        ledger.write("go")
        worker.wait_for_output("Waiting for the job tables")
        assert len(ledger.read()) < len(pks)

    assert_each_ran_once(pks, worker)
    assert worker.output.count("Waiting for the job tables") == 1
    assert worker.output.count("Postponed") <= 2  # Once in each process.


@pytest.mark.parametrize("with_old_connections", [True, False])
def test_the_same_worker_drains_the_backlog_after_a_proxy_went_silent(
    server_project, with_old_connections
):
    server_project.lose_workers_after(2)
    proxy = server_project.enter_context(Proxy(server_project.server))
    pks = enqueue_backlog(2000)
    worker = server_project.start_worker("--threads=4", settings={"DATABASES": proxy.databases()})
    wait_until(lambda: len(ledger.read()) > 100)

    proxy.go_silent()
    ledger.write("go")
    worker.wait_for_output("Waiting for the job tables")
    assert len(ledger.read()) < len(pks)
    proxy.resume(with_old_connections)

    assert_each_ran_once(pks, worker)


@pytest.mark.parametrize("statement", [b"SET state = 'running'", b"'finished'", b"COMMIT"])
def test_a_queue_statement_that_is_never_answered_strands_no_job(server_project, statement):
    server_project.lose_workers_after(4)
    proxy = server_project.enter_context(Proxy(server_project.server))
    Hold.perform_later()
    worker = server_project.start_worker(settings={"DATABASES": proxy.databases()})
    ledger.wait_for("held started")

    proxy.swallow(statement)
    Note.perform_later(1)
    ledger.write("go")

    assert_each_ran_once([1], worker)
    assert proxy.has_swallowed


def test_a_jobs_own_query_that_is_never_answered_fails_and_frees_its_locks(server_project):
    server_project.lose_workers_after(2)
    proxy = server_project.enter_context(Proxy(server_project.server))
    proxy.swallow(b"swallow me")
    tally = Tally.objects.create(number=7)
    perform_all_later(LocksAndQueries(tally), Bumps(tally))

    server_project.drain(settings={"DATABASES": proxy.databases()})

    assert (states(), Tally.objects.get().number) == ({"failed": 1, "finished": 1}, 8)


def test_a_query_that_is_merely_slow_is_left_alone_and_so_is_a_slow_reader(server_project):
    server_project.lose_workers_after(2)
    perform_all_later(Queries(sleep_statement(4)), LingersOverRows())

    server_project.drain("--threads=2")

    assert states() == {"finished": 2}


def test_a_slow_query_is_left_alone_under_a_role_that_cannot_see_it(postgresql_project):
    postgresql_project.lose_workers_after(2)
    postgresql_project.server.query("CREATE ROLE app IN ROLE pg_read_all_data, pg_write_all_data")
    databases = postgresql_project.server.databases(OPTIONS={"options": "-c role=app"})
    Queries.perform_later(sleep_statement(4))

    postgresql_project.drain(settings={"DATABASES": databases})

    assert states() == {"finished": 1}


def test_a_vanished_host_is_noticed_by_keepalive(postgresql_project):
    TellsItsKeepalive.perform_later()

    postgresql_project.drain()

    assert ledger.read() == [30]


def test_an_atomic_job_whose_commit_is_cut_off_runs_again_with_no_attempt_used(server_project):
    job = TalliesAndHolds.perform_later()
    server_project.start_worker()
    ledger.wait_for("held started")

    connections.close_all()
    server_project.server.end_sessions()
    ledger.write("go")

    wait_for_states(finished=1)
    assert (Tally.objects.count(), record_of(job).executions) == (1, 1)


def run_a_bit_of_everything(project, *more, **settings):
    project.lose_workers_after(2)
    tally = Tally.objects.create(number=0)
    perform_all_later(
        *(Bumps(tally) for _ in range(200)),
        *(Tallies(-1) for _ in range(50)),
        *more,
        Note().set(wait=0.01),
        RaiseTwice(),
    )
    project.drain("--processes=2", "--threads=3", settings=settings)
    assert states() == {"finished": 251 + len(more), "retrying": 1}
    tally.refresh_from_db(using="default")
    assert (tally.number, Tally.objects.using("default").count()) == (200, 51)

    make_due()
    Poison.perform_later()
    project.configure(ACTIVEJOB={"KEEP_FINISHED": 0})
    project.drain("--threads=2", settings=settings)
    assert states() == {"failed": 2}
    assert "Retried 1 job" in jobs_command(
        "retry", "--all", f"--job={RaiseTwice.job_name}", "--no-input"
    )


def test_everything_works_through_pgbouncer_in_transaction_mode(postgresql_project):
    pooler = postgresql_project.enter_context(PgBouncer(postgresql_project.server))
    postgresql_project.configure(DATABASES=pooler.databases())

    run_a_bit_of_everything(postgresql_project, Queries(sleep_statement(4)))

    for setting in ("enable_sort", "idle_in_transaction_session_timeout"):
        Queries.perform_now(f"SELECT source FROM pg_settings WHERE name = '{setting}'")
        assert ledger.read()[-1] == ["default"]


def test_everything_works_with_reads_routed_to_a_replica_that_never_catches_up(any_project):
    any_project.configure(DATABASE_ROUTERS=["tests.sample.routers.ReadsFromALaggingReplica"])

    run_a_bit_of_everything(any_project)


def test_a_database_that_cannot_hold_an_errors_text_gets_it_escaped(postgresql_project):
    server = postgresql_project.server
    server.query("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    postgresql_project.configure(DATABASES=server.databases(NAME="latin"))
    postgresql_project.manage("migrate", "activejob").succeed()
    job = Raise.perform_later("5 €")

    postgresql_project.drain()

    assert record_of(job).error_message == "5 \\u20ac"
