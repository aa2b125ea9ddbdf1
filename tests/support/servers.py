"""Throwaway servers, each on a free loopback port and in a folder of its own."""
import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import psycopg2
import pymysql
import pytest
import redis

from tests.support.waiting import wait_until

ALIASES = ("default", "other")
_MORE_PLACES = [
    "/usr/sbin",
    *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True),
    *glob.glob("/opt/homebrew/opt/postgresql*/bin"),
]


def program(name, package):
    """The program's path. Without it, the test is skipped."""
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *_MORE_PLACES]))
    if not found:
        pytest.skip(f"{name} is missing. Install it (on Debian: apt-get install {package}).")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    stop_signal = signal.SIGTERM

    def __init__(self, durable=False):
        self.durable = durable  # Tests do not need to survive a power cut. Benchmarks do.
        self.port = free_port()
        # PostgreSQL and MariaDB refuse to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None

    def __enter__(self):
        self.executable = program(*self.program_and_package)
        self.folder = Path(tempfile.mkdtemp(prefix="activejob-"))
        if self.user:
            shutil.chown(self.folder, self.user)
        self.initialize()
        self.start()
        self.create_databases()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder)

    def initialize(self):
        pass

    def create_databases(self):
        pass

    def start(self):
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(
                self.command(), user=self.user, cwd=self.folder, stdout=log, stderr=log
            )
        wait_until(self._answers)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(psycopg2.Error, pymysql.Error, redis.RedisError), closing(self.connect()):
            return True

    def _run(self, *command):
        done = subprocess.run(command, user=self.user, cwd=self.folder, capture_output=True)
        assert done.returncode == 0, done


class DatabaseServer(Server):
    def create_databases(self):
        with closing(self.connect()) as connection:
            for alias in ALIASES:
                connection.cursor().execute(f"CREATE DATABASE jobs_{alias}")

    def databases(self):
        common = {"ENGINE": self.engine, "HOST": "127.0.0.1", "PORT": self.port, "USER": "root"}
        return {alias: {**common, "NAME": f"jobs_{alias}"} for alias in ALIASES}


class PostgreSQL(DatabaseServer):
    program_and_package = "postgres", "postgresql"
    engine = "django.db.backends.postgresql"
    stop_signal = signal.SIGINT  # On SIGTERM it would wait for its clients.

    def initialize(self):
        initdb = Path(self.executable).resolve().with_name("initdb")
        self._run(initdb, "data", "-Uroot", "--auth=trust", "-EUTF8", "--no-locale", "--no-sync")

    def command(self):
        place = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", self.folder]
        return [self.executable, *place, *([] if self.durable else ["-F"])]

    def connect(self):
        connection = psycopg2.connect(
            host="127.0.0.1", port=self.port, user="root", dbname="postgres"
        )
        connection.autocommit = True
        return connection


class MariaDB(DatabaseServer):
    """With no option file, so its default character set is latin1, the hardest case."""

    program_and_package = "mariadbd", "mariadb-server"
    engine = "django.db.backends.mysql"

    def initialize(self):
        install = program("mariadb-install-db", "mariadb-server")
        self._run(install, *self._place(), "--auth-root-authentication-method=normal")

    def command(self):
        network = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder}/s"]
        speed = [] if self.durable else ["--innodb-flush-log-at-trx-commit=0"]
        return [self.executable, *self._place(), *network, *speed]

    def connect(self):
        return pymysql.connect(host="127.0.0.1", port=self.port, user="root")

    def _place(self):
        return ["--no-defaults", f"--datadir={self.folder}/data"]


class Redis(Server):
    program_and_package = "redis-server", "redis-server"

    def command(self):
        return [self.executable, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def connect(self):
        client = redis.Redis("127.0.0.1", self.port)
        client.ping()
        return client


class SQLite:
    """No server, but the same shape as one. Its settings are Django's stock ones."""

    def __init__(self, durable=True):
        pass

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="activejob-"))
        return self

    def __exit__(self, *error):
        shutil.rmtree(self.folder)

    def databases(self):
        engine = "django.db.backends.sqlite3"
        return {alias: {"ENGINE": engine, "NAME": str(self.folder / alias)} for alias in ALIASES}


DATABASE_SERVERS = {"sqlite": SQLite, "postgresql": PostgreSQL, "mariadb": MariaDB}
