"""Throwaway servers, each on a free loopback port and in a folder of its own."""
import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psycopg2
import pymysql
import pytest
import redis
from django.db import connections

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
    stop_signal, crash_signal = signal.SIGTERM, signal.SIGKILL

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

    def stop(self, number=None):
        self.process.send_signal(number or self.stop_signal)
        self.process.wait()

    @contextmanager
    def stopped(self, number=None):
        self.stop(number)
        try:
            yield
        finally:
            self.start()
            connections.close_all()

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

    def recreate_databases(self):
        self.end_sessions()
        for alias in ALIASES:
            self.query(f"DROP DATABASE jobs_{alias}")
        self.create_databases()

    def databases(self, **changes):
        common = {"ENGINE": self.engine, "HOST": "127.0.0.1", "PORT": self.port, "USER": "root"}
        return {alias: {**common, "NAME": f"jobs_{alias}", **changes} for alias in ALIASES}

    def query(self, statement):
        with closing(self.connect()) as connection, closing(connection.cursor()) as cursor:
            cursor.execute(statement)
            return [row[0] for row in cursor.fetchall()] if cursor.description else None

    def end_sessions(self):
        """End every connection to the project's databases, and return how many there were."""
        sessions = set(self.query(self.list_sessions))
        for session in sessions:
            with suppress(pymysql.OperationalError):  # It has just left.
                self.query(self.end_session.format(session))
        wait_until(lambda: sessions.isdisjoint(self.query(self.list_sessions)))
        return len(sessions)


class PostgreSQL(DatabaseServer):
    program_and_package = "postgres", "postgresql"
    engine = "django.db.backends.postgresql"
    stop_signal = signal.SIGINT  # On SIGTERM it would wait for its clients.
    crash_signal = signal.SIGQUIT  # That ends all of its processes, with no checkpoint.
    list_sessions = "SELECT pid FROM pg_stat_activity WHERE datname LIKE 'jobs%'"
    list_statements = "SELECT query FROM pg_stat_activity WHERE state = 'active'"
    end_session = "SELECT pg_terminate_backend({})"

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
    list_sessions = "SELECT id FROM information_schema.processlist WHERE db LIKE 'jobs%'"
    list_statements = "SELECT info FROM information_schema.processlist WHERE command = 'Query'"
    end_session = "KILL {}"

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
        """As it starts, it deletes the temporary tables of any server that shares its tmpdir."""
        return ["--no-defaults", f"--datadir={self.folder}/data", f"--tmpdir={self.folder}"]


class PgBouncer(Server):
    """In transaction mode, with fewer server connections than a worker opens."""

    program_and_package = "pgbouncer", "pgbouncer"

    def __init__(self, postgresql):
        super().__init__()
        self._postgresql = postgresql

    def initialize(self):
        (self.folder / "users").write_text('"root" ""\n')
        (self.folder / "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._postgresql.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 4\n"
        )

    def command(self):
        return [self.executable, "ini"]

    def connect(self):
        return psycopg2.connect(host="127.0.0.1", port=self.port, user="root", dbname="postgres")

    def databases(self):
        return self._postgresql.databases(PORT=self.port)


class Redis(Server):
    program_and_package = "redis-server", "redis-server"

    password = "redis-s3cret"

    @property
    def url(self):
        return f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def command(self):
        options = {"bind": "127.0.0.1", "port": self.port, "requirepass": self.password}
        options.update(self.persistence())
        return [self.executable, *(f"{each}" for k, v in options.items() for each in (f"--{k}", v))]

    def persistence(self):
        return {"save": "", "appendonly": "yes" if self.durable else "no"}

    def connect(self):
        client = redis.Redis.from_url(self.url)
        client.ping()
        return client

    @contextmanager
    def silent(self):
        """It takes connections, and answers nothing."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


class StockRedis(Redis):
    def persistence(self):
        return {}


class SQLite:
    """No server, but the same shape as one. Its settings are Django's stock ones."""

    def __init__(self, durable=True):
        pass

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="activejob-"))
        return self

    def __exit__(self, *error):
        shutil.rmtree(self.folder)

    def recreate_databases(self):
        for path in self.folder.iterdir():
            path.unlink()

    def databases(self):
        engine = "django.db.backends.sqlite3"
        return {alias: {"ENGINE": engine, "NAME": str(self.folder / alias)} for alias in ALIASES}


DATABASE_SERVERS = {"sqlite": SQLite, "postgresql": PostgreSQL, "mariadb": MariaDB}
