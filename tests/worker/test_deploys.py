"""Code that changes under a running system: rolling deploys, and ``--reload``."""
import signal

import pytest

from django_activejob.models import JobRecord
from tests import settings
from tests.sample.jobs import Hold, Note
from tests.support import ledger
from tests.support.processes import is_running
from tests.support.project import wait_for_states, worker_pids
from tests.support.waiting import wait_until

JOBS = """
import enum
from django.db import models
from django_activejob import ApplicationJob, discard_on
from tests.support import ledger

class Item(models.Model):
    {field}
    class Meta:
        db_table, managed = "sample_order", False

Colour = enum.Enum("Colour", {colours!r}, module=__name__)

@discard_on(Exception)
class Show(ApplicationJob):
    def perform(self, value):
        ledger.write({version!r})
{more}
"""
OLD = {"field": "dropped = models.IntegerField()", "colours": "RED", "version": "old", "more": ""}
NEW = {
    "field": "name = models.CharField(max_length=9)",
    "colours": "RED BLUE",
    "version": "new",
    "more": "class Added(Show): pass",
}
# Only the interpreter's own arguments can start this again.
MANAGE = "from django.core.management import execute_from_command_line as run; run()"
ENQUEUE = """
from shop.jobs import *
for _ in range(5):
    Added.perform_later(1)
    Show.perform_later(Colour.BLUE)
    Show.perform_later(Item.objects.create())
"""


def release(folder, **files):
    """Write an app, and return the options with which a command finds it."""
    (folder / "shop").mkdir(parents=True, exist_ok=True)
    for name, text in {"__init__": "", **files}.items():
        (folder / "shop" / f"{name}.py").write_text(text)
    return f"--pythonpath={folder}", {"INSTALLED_APPS": [*settings.INSTALLED_APPS, "shop"]}


def test_jobs_that_an_old_worker_cannot_read_wait_for_a_new_one(any_project, tmp_path):
    old_path, installed = release(tmp_path / "old", jobs=JOBS.format(**OLD))
    new_path, _ = release(tmp_path / "new", jobs=JOBS.format(**NEW))
    old = any_project.start_worker(old_path, settings=installed)
    any_project.manage("shell", new_path, "-c", ENQUEUE, settings=installed).succeed()
    wait_for_states(retrying=15)

    any_project.start_worker(new_path, settings=installed)
    old.signal(signal.SIGTERM)

    wait_for_states(finished=15)
    assert ledger.read() == ["new"] * 15
    assert set(JobRecord.objects.values_list("executions", flat=True)) == {1}
    assert old.succeed().count("Postponed") == 2  # Once for each class.


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_no_connection_is_shared_although_an_app_queries_as_it_starts(
    server_project, tmp_path, method
):
    path, installed = release(
        tmp_path,
        apps=f"""
import multiprocessing, os
from django.apps import AppConfig
from django.db import connections
from tests.support import ledger
from tests.support.sessions import session_id
multiprocessing.set_start_method({method!r}, force=True)

def tell():
    for alias in connections:
        ledger.write([session_id(alias), os.getpid()])

class Shop(AppConfig):
    name = "shop"
    def ready(self):
        tell()
""",
        jobs="""
from shop.apps import tell
from tests.sample.jobs import Hold

class Tells(Hold):
    def perform(self):
        tell()
        super().perform()
""",
    )
    script = "from shop.jobs import Tells; Tells.perform_later(); Tells.perform_later()"
    server_project.manage("shell", path, "-c", script, settings=installed).succeed()

    server_project.start_worker(path, "--processes=2", settings=installed)
    wait_until(lambda: ledger.read().count("held started") == 2)

    users = {tuple(entry) for entry in ledger.read() if entry != "held started"}
    assert len({pid for _, pid in users}) == 4 and len(dict(users)) == len(users)


def test_reload_follows_each_change_survives_a_syntax_error_and_leaves_no_orphan(
    postgresql_project, tmp_path
):
    lazy = (
        "from tests.sample.jobs import Note\nNote.perform = lambda self: ledger.write(answer())\n"
    )
    lazy += "from tests.support import ledger\ndef answer():\n"
    lazy += "    from shop import helper\n    return helper.ANSWER\n"
    path, installed = release(tmp_path, jobs=lazy, helper="ANSWER = 1")
    worker = postgresql_project.start_worker(path, "--reload", settings=installed)
    seen = set(worker_pids())

    def expect_after_restart(answer):
        wait_until(lambda: seen.isdisjoint(worker_pids()))
        seen.update(worker_pids())
        Note.perform_later()
        ledger.wait_for(answer)

    (tmp_path / "shop" / "helper.py").write_text("ANSWER = 22")
    expect_after_restart(22)
    (tmp_path / "shop" / "jobs.py").write_text("def (")
    worker.wait_for_output("It will start again when code changes")
    assert "SyntaxError" in worker.output and not any(map(is_running, seen))
    (tmp_path / "shop" / "jobs.py").write_text(lazy.replace("answer())", "-answer())"))
    expect_after_restart(-22)

    worker.signal(signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, seen)))


def test_under_reload_ctrl_c_lets_the_running_job_end(postgresql_project):
    Hold.perform_later()
    worker = postgresql_project.python("-c", MANAGE, "runjobs", "--reload", "--processes=1")
    ledger.wait_for("held started")

    worker.signal_group(signal.SIGINT)
    worker.wait_for_output("Stopping.")
    ledger.write("go")

    assert "Traceback" not in worker.succeed()
    wait_for_states(finished=1, timeout=0)
