"""The async adapter, in a process of its own. The contract covers the rest."""
from urllib.error import URLError
from urllib.request import urlopen

import pytest

from tests.sample.jobs import Note
from tests.support import ledger
from tests.support.servers import free_port
from tests.support.waiting import wait_until
from tests.test_docs import NewSite

pytestmark = pytest.mark.server  # They need none, but would take the quick tests past their minute.

ASYNC = {"QUEUE_ADAPTER": "async", "ALLOWED_HOSTS": ["127.0.0.1"]}
LEAVES_JOBS = """
import threading
from django.test import TransactionTestCase
from django_activejob import ApplicationJob

class FailsAtExit(ApplicationJob):
    def perform(self):
        threading.main_thread().join(3)
        raise ValueError

class Test(TransactionTestCase):
    def test(self):
        for _ in range(5):
            FailsAtExit.perform_later()
"""


def test_a_process_finishes_its_due_jobs_before_it_exits(project):
    script = """
from django_activejob import perform_all_later
from tests.worker.test_crashes import Dawdles
perform_all_later(map(Dawdles, range(100)))
"""
    project.manage("shell", "-c", script, settings=ASYNC).succeed()

    assert sorted(ledger.read()) == list(range(100))


def test_runserver_runs_what_was_waiting_from_its_first_request_on(project):
    def answers():
        try:
            return urlopen(f"http://{address}/admin/login/")
        except URLError:
            return None

    address = f"127.0.0.1:{free_port()}"
    Note.set(wait=0.001).perform_later()

    project.manage("runserver", "--noreload", address, settings=ASYNC)
    wait_until(answers)

    ledger.wait_for("ran")


def test_what_a_test_run_leaves_behind_never_reaches_the_real_database(tmp_path):
    site = NewSite(tmp_path)
    site.write("mysite/settings.py", "INSTALLED_APPS += ['django_activejob']\n")
    site.write("mysite/settings.py", "DATABASES['default']['TEST'] = {'NAME': 'test.db'}\n")
    site.write("mysite/settings.py", "QUEUE_ADAPTER = 'async'\n")
    site.write("shop/tests.py", LEAVES_JOBS)
    site.manage("migrate")

    assert "Dropped a job" in site.manage("test")

    assert site.manage("jobs", "list", "--state=failed") == "No job matches.\n"
