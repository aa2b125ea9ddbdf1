"""The shipped contract, on each adapter that has a queue and with each kind of consumer."""
from contextlib import contextmanager, nullcontext

import pytest

from django_activejob.testing import AdapterContract, contract_jobs  # noqa: F401 (registers them)


class UnderRunjobs(AdapterContract):
    consumer_dispatches = True

    @contextmanager
    def consumer(self):
        worker = self.project.start_worker("--queues=default,other")
        yield
        assert "Worker process" not in worker.output  # None has died.


@pytest.mark.server  # It needs none, but would take the quick tests past their minute.
class TestDatabase(UnderRunjobs):
    @pytest.fixture(autouse=True)
    def set_up(self, project):
        self.project = project


class OnRedis(UnderRunjobs):
    @pytest.fixture(autouse=True)
    def set_up(self, open_project, redis_server):
        self.project = open_project(self.database).use(self.adapter, redis_server)


class TestRQ(OnRedis):
    adapter, database = "rq", "mariadb"


class TestSidekiq(OnRedis):
    adapter, database = "sidekiq", "postgresql"


class TestCelery(OnRedis):
    adapter, database = "celery", "sqlite"


class TestRQWorker(OnRedis):
    adapter, database = "rq", "postgresql"
    consumer_dispatches = False

    def consumer(self):
        return nullcontext(
            self.project.manage("rqworker", "default", "other", "--worker-class=rq.SimpleWorker")
        )


@pytest.mark.server
class TestAsync(AdapterContract):
    consumer_dispatches = True

    @pytest.fixture(autouse=True)
    def set_up(self, project):
        project.configure(QUEUE_ADAPTER="async")

    def consumer(self):
        return nullcontext()
