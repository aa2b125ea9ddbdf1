"""A notice wakes an idle worker, which otherwise asks seldom. Polling alone finds every job too."""
import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from freezegun import freeze_time

from django_activejob import operations
from django_activejob.adapters.fetching.all_sources import Backend
from django_activejob.adapters.sending.dispatcher import Dispatcher
from django_activejob.models import JobRecord
from django_activejob.worker.process.wakeup import Wakeup
from tests.sample.jobs import Noop, Note
from tests.support import ledger
from tests.support.project import make_due, worker_pids
from tests.support.waiting import let_pass, wait_until

LAST_STATEMENTS = "SELECT query FROM pg_stat_activity WHERE state = 'idle in transaction'"


class IdleProcess:
    """What a poller does with its queue."""

    def __init__(self, *queues, worker=1):
        self.queue, self._wakeup = Backend(queues).queue_of(worker), Wakeup()
        self.settle()

    def settle(self):
        wait_until(lambda: not self.queue.fetch(1) and not self.is_woken(within=0.05))

    def is_woken(self, within=30):
        return self.queue.wait(within, self._wakeup.wait, wants_jobs=True)


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.server)])
def notifying_project(request, open_project):
    return open_project(request.param)


def assert_each_way_into_the_queue_wakes_it(process):
    Noop.perform_later()
    assert process.is_woken() and process.queue.fetch(1)

    process.settle()
    process.queue.release(keep=())
    assert process.is_woken() and process.queue.fetch(1)

    later = Noop.set(wait=3600).perform_later()
    if JobRecord.objects.filter(job_id=later.job_id):  # Sidekiq keeps it by itself.
        make_due()
        process.settle()
        Dispatcher().dispatch()
        assert process.is_woken() and process.queue.fetch(1)


def test_notices_go_on_after_a_test_has_frozen_time(postgresql_project):
    with freeze_time("2100-01-01"):
        Noop.perform_later()
    JobRecord.objects.all().delete()
    process = IdleProcess("*")

    Noop.perform_later()

    assert process.is_woken()


def test_a_row_that_is_queued_wakes_a_worker(notifying_project):
    process = IdleProcess("*")
    assert_each_way_into_the_queue_wakes_it(process)

    Noop.set(wait=3600).perform_later()
    process.settle()
    operations.retry(JobRecord.objects.filter(state="scheduled"), by="The test")
    assert process.is_woken() and process.queue.fetch(1)


def test_a_push_wakes_a_worker(postgresql_project, redis_server):
    for adapter in ("sidekiq", "rq"):
        postgresql_project.use(adapter, redis_server)
        process = IdleProcess("default")
        Noop.set(queue="other").perform_later()
        assert not process.is_woken(within=0.1)

        assert_each_way_into_the_queue_wakes_it(process)
        process.queue.release(keep=())
        JobRecord.objects.all().delete()


def test_postgresql_wakes_only_those_who_serve_the_queue_and_only_after_the_commit(
    postgresql_project,
):
    process = IdleProcess("mail*")
    Noop.perform_later()
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        Noop.set(queue="mail").perform_later()
        1 / 0
    assert not process.is_woken(within=0.1)

    with transaction.atomic():
        Noop.set(queue="mail").perform_later()
        [last] = postgresql_project.server.query(LAST_STATEMENTS)
        assert last.startswith("INSERT") and not connection.run_on_commit
    assert process.is_woken()


def test_between_notices_a_worker_sends_no_query_and_still_finds_a_job_that_brought_none(
    notifying_project,
):
    job = Noop.set(wait=3600).perform_later()
    process = IdleProcess("*")

    def is_resting():
        with CaptureQueriesContext(connection) as queries:
            process.queue.fetch(1)
        return not queries

    wait_until(is_resting)
    JobRecord.objects.update(state="queued")

    [(_, claim)] = wait_until(lambda: process.queue.fetch(1))
    assert claim.job() == job


def test_a_worker_listens_again_after_its_connections_are_cut(postgresql_project, redis_server):
    postgresql_project.use("sidekiq", redis_server).start_worker()
    server, redis = postgresql_project.server, postgresql_project.redis

    def subscribers():
        return redis.client_list("pubsub")

    wait_until(subscribers)
    redis.client_kill_filter(_type="pubsub")
    server.end_sessions()
    connection.close()

    Note.perform_later()
    ledger.wait_for("ran")
    wait_until(subscribers)


def test_a_redis_user_who_may_not_use_channels_is_served_by_polling(redis_project):
    redis_project.redis.execute_command("ACL", "SETUSER", "default", "resetchannels")
    worker = redis_project.start_worker()
    worker_pids()
    let_pass(0.3)

    Note.perform_later()

    ledger.wait_for("ran")
    assert "WARNING" not in worker.output
    assert redis_project.redis.acl_log()[0]["reason"] == "channel"
