"""Any object with ``enqueue`` and ``enqueue_at`` is an adapter. This one is a list in Redis."""
import json

import pytest
import redis
from django.conf import settings
from django.db import transaction

from django_activejob import ApplicationJob, operations
from django_activejob.models import JobRecord
from tests.sample.jobs import Echo, Note, Raise, RaiseTwice
from tests.sample.models import Order
from tests.support import ledger
from tests.support.project import make_due, record_of

pytestmark = pytest.mark.server


class RedisList:
    @property
    def client(self):
        return redis.Redis.from_url(settings.LIST_URL)

    def enqueue(self, job):
        self.client.rpush("jobs", json.dumps(job.serialize()))

    def enqueue_at(self, job, when):
        self.client.zadd("later", {json.dumps(job.serialize()): when.timestamp()})


class Creates(ApplicationJob):
    atomic = True

    def perform(self):
        Order.objects.create()


@pytest.fixture
def broker(any_project, redis_server):
    any_project.configure(QUEUE_ADAPTER=f"{__name__}.RedisList", LIST_URL=redis_server.url)
    return RedisList().client


def consume(broker, deliveries=1):
    while text := broker.lpop("jobs"):
        for _ in range(deliveries):
            ApplicationJob.execute(json.loads(text))


def test_a_job_is_sent_after_the_commit_and_a_success_writes_no_row(broker):
    with transaction.atomic():
        Note.perform_later()
        later = Note.set(wait=60).perform_later()
        assert broker.keys() == []
    tracked = Echo.perform_later(42)

    consume(broker)

    assert ledger.read() == ["ran"]
    assert broker.zrange("later", 0, 0, withscores=True)[0][1] == later.scheduled_at.timestamp()
    assert [(row.job_id, row.result) for row in JobRecord.objects.all()] == [(tracked.job_id, 42)]


def test_a_retry_waits_in_the_database_and_goes_back_through_the_adapter(any_project, broker):
    job = RaiseTwice.perform_later()
    consume(broker)
    assert record_of(job).state == "retrying"

    make_due()
    any_project.drain()
    any_project.drain()
    assert (record_of(job).state, broker.llen("jobs"), ledger.read()) == ("queued", 1, ["ran"])
    consume(broker, deliveries=2)

    assert (record_of(job).state, record_of(job).attempts.count()) == ("failed", 2)
    assert ledger.read() == ["ran", "ran"]


def test_a_person_can_retry_and_discard_as_on_the_database_queue(any_project, broker):
    kept, dropped = Raise.perform_later(), Raise.perform_later()
    consume(broker)
    ledger.write("mended")

    operations.retry(JobRecord.objects.all(), by="a test")
    any_project.drain()
    operations.discard(JobRecord.objects.filter(job_id=dropped.job_id), by="a test")
    consume(broker)

    assert (record_of(kept).state, record_of(dropped).state) == ("finished", "discarded")
    assert ledger.read().count("ran") == 3


def test_a_due_job_waits_while_its_broker_is_down(any_project, broker, redis_server):
    job = RaiseTwice.perform_later()
    consume(broker)
    make_due()
    redis_server.stop()

    any_project.drain()

    assert (record_of(job).state, record_of(job).executions) == ("queued", 1)
    assert "RedisList cannot be used: ConnectionError" in record_of(job).error_message


def test_an_atomic_job_that_is_delivered_twice_writes_once(broker):
    job = Creates.perform_later()

    consume(broker, deliveries=2)

    assert (Order.objects.count(), record_of(job).state) == (1, "finished")


def test_what_is_no_job_becomes_a_failed_row(broker):
    for data in (b"\xff\x00", "text", {"job_class": Note.job_name, "priority": 2**40}, None):
        ApplicationJob.execute(data)

    assert list(JobRecord.objects.values_list("state", flat=True)) == ["failed"] * 4
