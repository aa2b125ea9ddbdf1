import gc
import logging
import os
import signal
import zlib
from contextlib import ExitStack

import django
import hypothesis
import pytest

from django_activejob.adapters import get_adapter
from django_activejob.core import registry
from pytest_activejob import jobs  # noqa: F401 (where installed, pytest finds it itself)
from tests.support.project import Project, migrate
from tests.support.servers import DATABASE_SERVERS, Redis

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=hypothesis.HealthCheck.all(),
)
hypothesis.settings.load_profile("seeded")

gc.set_threshold(30_000)  # As tests.settings does for the processes that tests start.

# A run in a shell's background ignores Ctrl-C, and so would every process that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    for item in items:
        if {"postgresql_project", "redis_server", "smtp_server"} & set(item.fixturenames):
            item.add_marker("server")
    # Mixed, so that tests which wait run beside tests which compute, and no slow file comes last.
    items.sort(key=lambda item: zlib.crc32(item.nodeid.encode()))


def pytest_report_header():
    return f"Django {django.__version__}"


@pytest.fixture(scope="session")
def database_server(django_db_blocker):
    """Starts and migrates each kind of database when it is first asked for."""
    started = {}

    def get(kind):
        if kind not in started:
            started[kind] = stack.enter_context(DATABASE_SERVERS[kind]())
            migrate(started[kind].databases())
        return started[kind]

    with ExitStack() as stack:
        yield get


@pytest.fixture
def open_project(database_server, django_db_blocker):
    with django_db_blocker.unblock(), ExitStack() as stack:
        yield lambda kind: stack.enter_context(Project(database_server(kind)))


@pytest.fixture
def project(open_project):
    """The sample project on SQLite."""
    return open_project("sqlite")


SERVERS = [pytest.param(kind, marks=pytest.mark.server) for kind in ("postgresql", "mariadb")]


@pytest.fixture(params=["sqlite", *SERVERS])
def any_project(request, open_project):
    """The sample project on each database in turn."""
    return open_project(request.param)


@pytest.fixture(params=SERVERS)
def server_project(request, open_project):
    return open_project(request.param)


@pytest.fixture
def postgresql_project(open_project):
    return open_project("postgresql")


@pytest.fixture
def redis_server():
    with Redis(durable=True) as server:
        yield server


@pytest.fixture(params=["rq", "sidekiq"])
def redis_project(request, project, redis_server):
    """The sample project on each adapter whose lists our own worker serves."""
    return project.use(request.param, redis_server)


@pytest.fixture(params=["rq", "sidekiq", "celery"])
def broker_project(request, project, redis_server):
    return project.use(request.param, redis_server)


@pytest.fixture
def inline(settings):
    settings.QUEUE_ADAPTER = "inline"


@pytest.fixture
def adapter(settings):
    """The test adapter."""
    settings.QUEUE_ADAPTER = "test"
    return get_adapter()


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.INFO, logger="django.activejob")
    return caplog


@pytest.fixture(autouse=True)
def empty_ledger(tmp_path, monkeypatch):
    (tmp_path / "ledger").touch()
    monkeypatch.setenv("TEST_LEDGER", str(tmp_path / "ledger"))


@pytest.fixture(autouse=True)
def forget_the_tests_own_job_classes(monkeypatch):
    """Some are wrong on purpose, and would fail the system checks of later tests."""
    known = {name: dict(classes) for name, classes in registry._classes.items()}
    monkeypatch.setattr(registry, "_classes", known)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI skips nothing. {report.longrepr}"
