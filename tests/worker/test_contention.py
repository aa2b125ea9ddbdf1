"""Many processes on one database, with no lock error reaching anyone."""
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest
from django.db import transaction

from django_activejob import ApplicationJob, perform_all_later
from django_activejob.models import JobRecord
from tests.sample.jobs import Increments
from tests.sample.models import Order, Tally
from tests.support import ledger
from tests.support.project import wait_for_states
from tests.support.servers import free_port
from tests.support.waiting import wait_until


class Hogs(ApplicationJob):
    def perform(self):
        with transaction.atomic():
            Tally.objects.create(number=Tally.objects.count())
            ledger.write("hogging")
            time.sleep(0.3)


class Spawns(ApplicationJob):
    def perform(self, depth):
        with transaction.atomic():
            Tally.objects.create(number=depth)
            if depth:
                Spawns.set(wait=depth % 2 / 100).perform_later(depth - 1)
                perform_all_later(SpawnsAtomically(depth - 1) for _ in range(2))


class SpawnsAtomically(Spawns):
    atomic = True


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def post(port, path):
    with closing(HTTPConnection("127.0.0.1", port)) as client:
        client.request("POST", path)
        return client.getresponse().status


@pytest.mark.server
def test_stock_sqlite_carries_ten_thousand_jobs_from_web_requests(project):
    Order.objects.create(name="0")
    worker = project.start_worker("--processes=2", "--threads=4")
    port = free_port()
    site = {"ALLOWED_HOSTS": ["127.0.0.1"]}
    project.manage("runserver", f"127.0.0.1:{port}", "--noreload", settings=site)
    wait_until(lambda: is_listening(port))

    with ThreadPoolExecutor(4) as visitors:
        assert set(visitors.map(lambda _: post(port, "/enqueue/"), range(500))) == {200}

    wait_for_states(finished=10_000, timeout=300)
    assert Order.objects.get().name == "10000"
    assert "WARNING" not in worker.output and "locked" not in worker.output


def test_a_run_of_long_transactions_leaves_others_their_turns_at_sqlite(project):
    Order.objects.create(name="0")
    perform_all_later(Hogs() for _ in range(1000))
    project.start_worker()
    ledger.wait_for("hogging")

    for _ in range(3):
        Increments.perform_now()

    assert len(ledger.read()) < 30


@pytest.mark.server
@pytest.mark.parametrize("isolation_level", ["read committed", "repeatable read"])
def test_jobs_that_enqueue_jobs_meet_no_deadlock_on_mariadb(open_project, isolation_level):
    project = open_project("mariadb")
    databases = project.server.databases(OPTIONS={"isolation_level": isolation_level})
    deadlocks = "SELECT variable_value FROM information_schema.global_status"
    deadlocks += " WHERE variable_name = 'INNODB_DEADLOCKS'"
    before = project.server.query(deadlocks)
    Spawns.perform_later(6)

    project.start_worker("--processes=8", settings={"DATABASES": databases})

    wait_for_states(finished=sum(3**depth for depth in range(7)), timeout=120)
    assert Tally.objects.count() == JobRecord.objects.count()
    assert project.server.query(deadlocks) == before
