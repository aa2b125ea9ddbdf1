"""One contender's run, on empty servers."""
import json
import os
import re
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.benchmarks.race.arena.ledger import Ledger
from tests.benchmarks.race.contenders import Contender
from tests.support.processes import ROOT, Process, family_of
from tests.support.servers import DATABASE_SERVERS, StockRedis
from tests.support.waiting import let_pass, wait_until

HERE = Path(__file__).parent
PEERS_PYTHON = ROOT / ".venv-peers/bin/python"
TRICKLED_JOBS = 19


class Servers(ExitStack):
    """Each starts when it is first needed."""

    def __init__(self):
        super().__init__()
        self._databases = {}
        self.redis = self.enter_context(StockRedis())

    def emptied(self, database):
        if database not in self._databases:
            server = DATABASE_SERVERS[database](durable=True)
            self._databases[database] = self.enter_context(server)
        self.redis.connect().flushall()
        self._databases[database].recreate_databases()
        return self._databases[database]


@dataclass(frozen=True)
class Event:
    """What is the same for all who are compared."""

    body: str = "nothing"
    way: str = "fill"  # A function in arena.client.
    threads: int | None = None  # By default, each contender's best.
    conn_max_age: int | None = None
    job_class: str = "Plain"
    verbosity: int = 0


class Heat(ExitStack):
    def __init__(self, servers: Servers, contender: Contender, event: Event, jobs: int):
        super().__init__()
        self._contender, self._event, self.body = contender, event, event.body
        folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.redis_url, self.spare_file = servers.redis.url, str(folder / "spare")
        self.ledger = Ledger.create(folder / "ledger", jobs)
        database = servers.emptied(contender.database).databases()["default"]
        own = contender.settings(self)
        self._settings = {
            **own,
            "INSTALLED_APPS": [*own.get("INSTALLED_APPS", []), "arena"],
            "DATABASES": {"default": {**database, "CONN_MAX_AGE": event.conn_max_age}},
            "QUEUE_MODULE": contender.module,
            "LEDGER": str(folder / "ledger"),
            "BODY": event.body,
            "JOB_CLASS": event.job_class,
        }
        if not event.verbosity:
            loggers = ["django", "dramatiq", "procrastinate", "arena"]
            levels = {name: {"level": "WARNING"} for name in loggers}
            logging = {"version": 1, "disable_existing_loggers": False, "loggers": levels}
            self._settings["LOGGING"] = logging

    def run(self, threads):
        """Its figures, once the ledger shows that each job ran exactly once."""
        if self._event.way == "trickle":
            self.client("prepare")
            self.start_workers(threads)
            figures = self.client("trickle")
        else:
            figures = self.client(self._event.way)
            workers, began = self.start_workers(threads), figures.pop("due", time.monotonic())
            while not self.ledger.is_full():
                self._wait_for_progress(workers)
            figures["seconds"] = max(self.ledger.times) - began
            figures.update(drain=self._drain_rate(), memory=_megabytes(workers))
        let_pass(0.1)
        assert set(self.ledger.runs) == {1}, f"{self._contender.name} repeated a job."
        return figures

    def client(self, way):
        client = self._python("-m", "arena.client", way)
        assert client.wait(timeout=600) == 0, client.output
        return json.loads(client.output.splitlines()[-1])

    def start_workers(self, threads):
        commands = self._contender.commands(threads, self._event.verbosity)
        return [self._python(*command) for command in commands]

    def _wait_for_progress(self, workers):
        """Watching has to leave the cores to the workers."""
        page = self.ledger.runs.obj
        before = page[:]
        let_pass(0.25)
        try:
            wait_until(lambda: page[:] != before or self.ledger.is_full(), timeout=120)
        except AssertionError:
            raise AssertionError("".join(each.output[-3000:] for each in workers)) from None

    def _drain_rate(self):
        """Of the middle 80% of the jobs, since no queue's processes all start at once."""
        times = sorted(self.ledger.times)
        middle = times[len(times) // 10 : -len(times) // 10]
        return (len(middle) - 1) / (middle[-1] - middle[0])

    def _python(self, *arguments):
        python = Path(sys.executable) if self._contender.is_ours else PEERS_PYTHON
        env = {
            "DJANGO_SETTINGS_MODULE": "arena.settings",
            "ARENA_SETTINGS": json.dumps(self._settings),
            "PYTHONPATH": os.pathsep.join([str(HERE), str(ROOT)]),
            "PYTHONDONTWRITEBYTECODE": "",
            **dict(self._contender.environment),
        }
        return self.enter_context(Process([python, *arguments], env))


def _megabytes(workers):
    """Proportional set size, which counts once the pages that forks share."""
    kilobytes = 0
    for pid in (pid for worker in workers for pid in family_of(worker.pid)):
        with suppress(OSError):  # It has just ended.
            rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
            kilobytes += sum(map(int, re.findall(r"^Pss: +(\d+)", rollup, re.MULTILINE)))
    return kilobytes / 1024
