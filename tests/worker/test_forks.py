"""What a job forks inherits no connection, and no lock that another thread was holding."""
import asyncio
import logging
import multiprocessing
import threading
from importlib import import_module

from asgiref.sync import sync_to_async
from django.db import transaction
from django.utils import translation

from django_activejob import ApplicationJob, perform_all_later
from tests.sample.models import Order
from tests.support import ledger
from tests.support.project import states
from tests.support.sessions import session_id

FORKS = 20
forking = multiprocessing.get_context("fork")
forks_are_over = threading.Event()


def take_every_lock(name):
    translation.get_language()
    import_module("json")
    logging.getLogger("django.activejob").info("Taking locks.")
    Order.objects.create(name=name)


def session_id_under_asyncio():
    return asyncio.run(sync_to_async(session_id)())


class QueriesInAPool(ApplicationJob):
    def perform(self):
        for ask in (session_id, session_id_under_asyncio):
            before = ask()
            with forking.Pool(1) as pool:
                ledger.write([pool.apply_async(ask).get(20) != before, ask() == before])


class Forks(ApplicationJob):
    def perform(self):
        for _ in range(FORKS):
            fork = forking.Process(target=take_every_lock, args=["forked"])
            fork.start()
            fork.join()
        forks_are_over.set()


class KeepsTakingLocks(ApplicationJob):
    def perform(self):
        while not forks_are_over.wait(0.001):
            take_every_lock("beside")
            with transaction.atomic():
                take_every_lock("beside")


def test_what_a_job_forks_gets_a_connection_of_its_own(server_project):
    perform_all_later(QueriesInAPool(), QueriesInAPool())

    server_project.drain()

    assert ledger.read() == [[True, True]] * 4


def test_a_fork_hangs_on_no_lock_of_the_jobs_beside_it(any_project):
    perform_all_later(KeepsTakingLocks(), KeepsTakingLocks(), Forks())

    any_project.drain("--threads=3")

    assert states() == {"finished": 3}
    assert Order.objects.filter(name="forked").count() == FORKS


def test_a_worker_can_use_sync_to_async_after_its_supervisor_has(postgresql_project):
    QueriesInAPool.perform_later()

    postgresql_project.python(
        "-c",
        "import asyncio, asgiref.sync, django.core.management as management\n"
        "asyncio.run(asgiref.sync.sync_to_async(int)())\n"
        "management.execute_from_command_line(['-', 'runjobs', '--burst', '--processes=1'])",
    ).succeed()

    assert states() == {"finished": 1}
