"""Servers that are older, or set up more narrowly, than those of the other tests."""
import pytest
from django.core.management import call_command
from django.db import connection, transaction

from django_activejob import ApplicationJob, Batch, operations, perform_all_later, signals, unique
from django_activejob.adapters.sending.due_rows import catch_up
from django_activejob.models import JobRecord, Tie
from django_activejob.models.locking import prepare_for_queue
from tests.flow.support import Hand
from tests.sample.jobs import Noop, Raise
from tests.support.project import executed, record_of, states


@unique()
class Single(Noop):
    pass


@pytest.fixture
def mariadb_project(open_project):
    return open_project("mariadb")


def as_on_old_sqlite():
    """Before 3.32, it takes 999 parameters."""

    def count(execute, statement, parameters, *details):
        assert len(parameters or ()) <= 999
        return execute(statement, parameters, *details)

    return connection.execute_wrapper(count)


def session_variable(name):
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT @@{name}")
        return cursor.fetchone()[0]


def test_old_sqlite_takes_back_the_largest_batch_of_a_vanished_worker(project):
    perform_all_later(map(Noop, range(600)))
    (hand := Hand()).claim(600)

    with as_on_old_sqlite():
        hand.die()

    assert states() == {"retrying": 600}


@pytest.mark.server
def test_old_sqlite_forgets_many_twins_whose_rows_were_deleted(project):
    with as_on_old_sqlite(), transaction.atomic():
        perform_all_later(Single() for _ in range(1000))
        JobRecord.objects.all().delete()

    assert not Tie.objects.exists()


def test_old_sqlite_sends_from_many_queues_while_one_is_paused(project, redis_server):
    perform_all_later(Noop().set(queue=f"q{number}") for number in range(1001))
    operations.pause("q0", by="a test")
    project.use("sidekiq", redis_server)

    with as_on_old_sqlite():
        for _ in range(4):
            catch_up()

    assert list(JobRecord.objects.filter(worker=None).values_list("queue_name")) == [("q0",)]


@pytest.mark.server
@pytest.mark.parametrize("charset", ["latin1", "utf8"])
def test_an_error_is_stored_whatever_the_connections_charset_lacks(mariadb_project, charset):
    databases = mariadb_project.server.databases(OPTIONS={"charset": charset})
    mariadb_project.configure(DATABASES=databases)

    job = executed(Raise("é → 😀"))

    arrow = "→" if charset == "utf8" else "\\u2192"
    assert record_of(job).error_message == f"é {arrow} \\U0001f600"


def test_what_is_no_job_is_stored_whatever_the_databases_encoding_lacks(postgresql_project):
    server = postgresql_project.server
    server.query("CREATE DATABASE western ENCODING 'LATIN1' TEMPLATE template0")
    postgresql_project.configure(DATABASES=server.databases(NAME="western"))
    call_command("migrate", "activejob", verbosity=0)

    ApplicationJob.execute("é → €")

    assert JobRecord.objects.get(state="failed").payload == "é \\u2192 \\u20ac"


@pytest.mark.server
def test_what_is_no_job_is_stored_although_it_exceeds_a_packet(mariadb_project):
    ApplicationJob.execute("x" * 17_000_000)

    assert JobRecord.objects.get(state="failed").payload.startswith("xxx")


@pytest.mark.server
def test_mariadb_before_10_3_ends_an_idle_session_as_mysql_does(mariadb_project):
    connection.mysql_version = (10, 2, 44)

    prepare_for_queue(connection)

    assert list(map(session_variable, ["idle_transaction_timeout", "wait_timeout"])) == [0, 15]


@pytest.mark.server
def test_a_callers_session_keeps_its_idle_limit_after_decisions_that_nest(mariadb_project):
    def enqueue_another(**kwargs):
        Single.perform_later()

    signals.job_enqueued.connect(enqueue_another, sender=Noop)
    with Batch(on_success=Noop()):
        pass

    assert states() == {"queued": 2}
    assert session_variable("idle_transaction_timeout") == 0
