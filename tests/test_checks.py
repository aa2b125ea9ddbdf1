import pytest
from django.core import checks
from django.db import connection
from django.test import override_settings

from tests.sample.jobs import Noop
from tests.sample.jobs.moved import Moved
from tests.support.new_site import NewSite
from tests.worker.test_deploys import release

NOWHERE = "redis://redis.invalid"  # Checks do not connect.


class OnlyTheShop:
    def allow_migrate(self, db, app_label, **hints):
        return app_label == "sample"


def problems():
    return [f"{each.id} {each.msg}" for each in checks.run_checks(tags=["activejob"])]


def test_a_correct_project_has_no_problem_or_warning_on_any_database(any_project, settings):
    settings.ACTIVEJOB = {"KEEP_FINISHED": 0, "WORKER_LOST_AFTER": 2.5, "DATABASE": "default"}

    assert checks.run_checks(databases=["default"]) == []


RQ = {"QUEUE_ADAPTER": "rq", "RQ_QUEUES": {name: {"URL": NOWHERE} for name in ("default", "other")}}
SIDEKIQ = {"QUEUE_ADAPTER": "sidekiq", "ACTIVEJOB": {"REDIS_URL": NOWHERE}}
CELERY = {"QUEUE_ADAPTER": "celery", "CELERY_BROKER_URL": NOWHERE}
EAGER_RQ = {**RQ, "RQ_QUEUES": {**RQ["RQ_QUEUES"], "other": {"URL": NOWHERE, "ASYNC": False}}}


@pytest.mark.server  # They need none, but import slow libraries.
@pytest.mark.parametrize(
    "chosen, attributes, expected",
    [
        ({"QUEUE_ADAPTER": "rq"}, {}, "E010) The rq adapter needs RQ_QUEUES"),
        (RQ, {"queue_name": "mial"}, "E011) shop.jobs.Odd is for the queue 'mial'"),
        (RQ, {"priority": 1}, "W001) The rq adapter runs the jobs in a queue in order of arrival"),
        (EAGER_RQ, {}, "W004) RQ_QUEUES has ASYNC off for other"),
        (SIDEKIQ, {"sidekiq_options": {"retry": 5}}, "W003) shop.jobs.Odd asks for Sidekiq's"),
        (SIDEKIQ, {"sidekiq_options": {"retry": -1}}, "E006) shop.jobs.Odd: sidekiq_options"),
        (SIDEKIQ, {"timeout": 1, "sidekiq_options": {"retry": False}}, "identified no issues"),
        ({"QUEUE_ADAPTER": "celery"}, {}, "E010) The celery adapter found no Celery app"),
        (CELERY, {"timeout": 1}, "W002) The celery adapter cannot kill a job"),
        ({**CELERY, "CELERY_TASK_ALWAYS_EAGER": True}, {}, "W004) Celery has task_always_eager"),
        ({"QUEUE_ADAPTER": "async"}, {}, "W005) The async adapter keeps due jobs in memory"),
    ],
)
def test_what_an_adapter_cannot_do_is_reported(project, tmp_path, chosen, attributes, expected):
    body = "".join(f"    {name} = {value!r}\n" for name, value in attributes.items())
    jobs = f"from tests.sample.jobs import Note\nclass Odd(Note):\n{body}    pass"
    path, installed = release(tmp_path, jobs=jobs)

    check = project.manage(
        "check", "--deploy", "--tag=activejob", path, settings=chosen | installed
    )

    assert check.wait() == expected.startswith("E") and expected in check.output


def test_the_migration_matches_the_models_under_any_default_auto_field(project):
    settings = {"DEFAULT_AUTO_FIELD": "django.db.models.SmallAutoField"}

    command = project.manage(
        "makemigrations", "activejob", "--check", "--dry-run", settings=settings
    )

    assert "No changes" in command.succeed()


def test_an_sqlite_that_is_too_old_is_refused(project, monkeypatch):
    monkeypatch.setattr(connection.Database, "sqlite_version_info", (3, 22, 0))

    assert [error.id for error in checks.run_checks(tags=["activejob"])] == ["activejob.E004"]


@pytest.mark.parametrize(
    "value, message",
    [
        ([], "must be a dict"),
        ({"keep_finished": 1}, "no key 'keep_finished'. Did you mean 'KEEP_FINISHED'?"),
        ({"KEEP_FINISHED": "1 day"}, "seconds or a timedelta, not '1 day'"),
        ({"KEEP_FINISHED": -1}, "zero or more"),
        ({"WORKER_LOST_AFTER": 0}, "more than zero"),
        ({"DATABASE": "jobs"}, "an alias in DATABASES (default, other), not 'jobs'"),
        ({"GLOBAL_ID_APP": "my_app"}, "letters, digits and hyphens"),
        ({"GLOBAL_ID_MODELS": {"Order": "shop.Order"}}, "installed models"),
        ({"QUEUE_NAME_PREFIX": 1}, "must be a string"),
    ],
)
def test_a_wrong_setting_is_reported(settings, value, message):
    settings.ACTIVEJOB = value

    [problem] = problems()

    assert problem.startswith("activejob.E002") and message in problem


def test_autocommit_must_be_on(project):
    databases = project.server.databases()
    databases["default"]["AUTOCOMMIT"] = False

    worker = project.manage("runjobs", settings={"DATABASES": databases})

    assert worker.wait() == 1 and "activejob.E008" in worker.output


@pytest.mark.server
def test_a_worker_refuses_a_server_that_could_not_store_its_results(open_project):
    project = open_project("mariadb")
    cursor = connection.cursor()
    cursor.execute("SET GLOBAL max_allowed_packet = 4194304")
    try:
        worker = project.manage("runjobs")
        assert worker.wait() == 1 and "activejob.E009" in worker.output
    finally:
        cursor.execute("SET GLOBAL max_allowed_packet = DEFAULT")


def test_a_router_that_keeps_the_tables_away_is_reported(settings):
    settings.DATABASE_ROUTERS = [OnlyTheShop()]

    assert [problem[:14] for problem in problems()] == ["activejob.E003"]


@pytest.mark.parametrize(
    "body, expected",
    [
        ({"queue_adapter": "inlien"}, "E001 tests.test_checks.Odd.queue_adapter is 'inlien'"),
        ({"job_name": Moved.job_name}, "E005"),
        ({"timeout": "5"}, "E006 tests.test_checks.Odd: timeout must be a number"),
        ({"queue_name": "q" * 101}, "E006"),
        ({"priority": "high"}, "E006"),
    ],
)
def test_a_wrong_job_class_is_reported(body, expected):
    type("Odd", (Noop,), {"__module__": __name__, **body})

    [problem] = problems()

    assert problem.startswith(f"activejob.{expected}")


def test_atomic_needs_the_job_tables_on_the_default_database(settings):
    class Careful(Noop):
        atomic = True

    settings.ACTIVEJOB = {"DATABASE": "other"}

    assert any("E007" in problem and "Careful" in problem for problem in problems())


@pytest.mark.parametrize(
    "given, words",
    [
        ({"QUEUE_ADAPTOR": "rq"}, "W006 QUEUE_ADAPTOR is not read. Did you mean QUEUE_ADAPTER?"),
        ({"ACTIVEJOB_QUEUE_ADAPTER": "rq"}, "W006 ACTIVEJOB_QUEUE_ADAPTER is not read"),
        ({"ACTIVEJOB": {"QUEUE_ADAPTER": "rq"}}, "E002 QUEUE_ADAPTER is a setting of its own"),
        ({"EMAIL_BACKEND": "django_activejob.EmailBackend"}, "For queued mail, write"),
        ({"QUEUE_ADAPTER": "sidekiq", "REDIS_URL": NOWHERE}, "Set ACTIVEJOB['REDIS_URL']"),
    ],
)
def test_a_setting_in_the_wrong_place_is_pointed_out(given, words):
    with override_settings(**given):
        assert words in " ".join(problems())


def test_a_newcomers_missing_steps_are_named(tmp_path):
    site = NewSite(tmp_path)
    site.write(
        "shop/jobs.py",
        "import django_activejob as a\nclass Job(a.ApplicationJob):\n def perform(self): pass",
    )
    enqueue = ["shell", "-c", "from shop.jobs import Job; Job.perform_later()"]
    assert "Add 'django_activejob' to INSTALLED_APPS" in site.manage(*enqueue, exit_code=1)

    site.write("mysite/settings.py", "INSTALLED_APPS += ['django_activejob']\n")
    site.write(
        "mysite/settings.py",
        "ACTIVEJOB = {'EMAIL_BACKEND': 'django.core.mail.backends.dummy.EmailBackend'}",
    )

    assert "Run: python manage.py migrate" in site.manage(*enqueue, exit_code=1)
    assert "['EMAIL_BACKEND'] has no effect without" in site.manage("check")
