"""What a job forks inherits no connection, and no lock that another thread was holding."""
import logging
import multiprocessing
import threading
from importlib import import_module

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


class QueriesInAPool(ApplicationJob):
    def perform(self):
        before = session_id()
        with forking.Pool(1) as pool:
            ledger.write([pool.apply(session_id) != before, session_id() == before])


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

    assert ledger.read() == [[True, True]] * 2


def test_a_fork_hangs_on_no_lock_of_the_jobs_beside_it(any_project):
    perform_all_later(KeepsTakingLocks(), KeepsTakingLocks(), Forks())

    any_project.drain("--threads=3")

    assert states() == {"finished": 3}
    assert Order.objects.filter(name="forked").count() == FORKS
