"""``QUEUE_ADAPTER`` and ``queue_adapter``."""
import pytest
from django.core.exceptions import ImproperlyConfigured

from django_activejob import perform_all_later
from django_activejob.adapters import DatabaseAdapter, TestAdapter
from django_activejob.models import JobRecord
from tests.sample.jobs import Note
from tests.support import ledger


class Inline(Note):
    queue_adapter = "inline"


def settings_module(tmp_path, value):
    (tmp_path / "chosen.py").write_text(
        "from django_activejob.adapters import DatabaseAdapter\n"
        f"from tests.settings import *\nQUEUE_ADAPTER = {value}\n"
    )
    return f"--pythonpath={tmp_path}", "--settings=chosen"


@pytest.mark.parametrize(
    "value",
    [
        '"database"',
        '" Database"',
        '"django_activejob.adapters.DatabaseAdapter"',
        "DatabaseAdapter",
        "DatabaseAdapter()",
    ],
)
def test_a_name_a_path_a_class_and_an_instance_all_work(postgresql_project, tmp_path, value):
    options = settings_module(tmp_path, value)

    postgresql_project.manage("jobs", "enqueue", "Note", *options).succeed()
    assert JobRecord.objects.get().state == "queued"
    postgresql_project.drain(*options)

    assert ledger.read() == ["ran"]


@pytest.mark.parametrize(
    "value, hint", [('"sidekick"', "Did you mean 'sidekiq'?"), ("42", "lacks enqueue()")]
)
def test_check_refuses_anything_else_and_lists_the_names(postgresql_project, tmp_path, value, hint):
    check = postgresql_project.manage("check", *settings_module(tmp_path, value))

    assert check.wait() == 1
    assert hint in check.output and "'database', 'rq', 'sidekiq'" in check.output
    assert "Traceback" not in check.output


@pytest.mark.parametrize(
    "value, reason",
    [
        ("databse", "Did you mean 'database'"),
        ("no.such.Adapter", "cannot be imported"),
        ("tests.sample.jobs.Note", "lacks"),
        (None, "lacks"),
    ],
)
def test_enqueueing_with_a_bad_adapter_is_improperly_configured(settings, value, reason):
    settings.QUEUE_ADAPTER = value

    with pytest.raises(ImproperlyConfigured, match=f"QUEUE_ADAPTER is .*{reason}"):
        Note.perform_later()


def test_a_class_may_choose_its_own_and_passes_it_on(project, settings):
    class Child(Inline):
        pass

    settings.QUEUE_ADAPTER = recorder = TestAdapter()
    perform_all_later(Child("inline"), Note("recorded"))
    settings.QUEUE_ADAPTER = DatabaseAdapter
    Note.perform_later("stored")

    assert ledger.read() == ["inline"]
    assert [job.args for job in recorder.enqueued] == [("recorded",)]
    assert JobRecord.objects.count() == 1


def test_an_adapters_methods_may_be_async(settings):
    class Awaited:
        async def enqueue(self, job, when=None):
            ledger.write(job.args)

        enqueue_at = enqueue

    settings.QUEUE_ADAPTER = Awaited

    Note.perform_later("sent")

    assert ledger.read() == [["sent"]]


def test_waiting_jobs_still_run_after_the_setting_changes(project):
    Note.perform_later()

    project.drain(settings={"QUEUE_ADAPTER": "inline"})

    assert (ledger.read(), JobRecord.objects.get().state) == (["ran"], "finished")


def test_importing_the_package_touches_no_setting_or_model(project):
    project.python(
        "-c",
        "import sys, django_activejob.adapters, django_activejob.global_id\n"
        "from django.conf import settings\n"
        "assert not settings.configured and 'django_activejob.models' not in sys.modules",
    ).succeed()


def test_starting_django_loads_no_backends_library_nor_what_is_not_yet_needed(project):
    script = "import django, sys; django.setup(); print(*sys.modules)"

    loaded = set(project.python("-c", script).succeed().split())

    assert "django_activejob.admin" in loaded
    assert not loaded & {"redis", "rq", "celery", "kombu", "prometheus_client", "tqdm", "mypy"}
    inner = {"worker", "operations", "admin.pages", "flow.ties", "testing", "mail"}
    assert not loaded & {f"django_activejob.{name}" for name in inner}
