"""``runjobs --reload``: run the worker in a process of its own, and restart it when code changes.

Django's reloader would leave the worker's processes behind, and it ends at a syntax error in any
command but ``runserver``.
"""
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Iterator

from django.apps import apps
from django.utils import autoreload

from django_activejob.core.events import logger
from django_activejob.text import one_line
from django_activejob.worker.process.launch import STOP_SIGNALS

LOOK_EVERY = 0.5
# Taken out of the environment, so that no program which a job starts thinks that it is meant.
_RELOADER_PID = os.environ.pop(_VARIABLE := "ACTIVEJOB_RELOADER_PID", None)


def is_under_reloader() -> bool:
    return _RELOADER_PID is not None


def has_lost_its_reloader() -> bool:
    return is_under_reloader() and _RELOADER_PID != str(os.getppid())


class Reloader:
    def __init__(self) -> None:
        self._files = _FileWatcher()
        self._worker = self._start_worker()
        self._is_stopping = False

    def run(self) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, self._stop)
        has_said_broken = False
        while not self._is_stopping:
            if changed := self._files.changed():
                logger.info("%s changed. Restarting.", one_line(str(changed)))
                self._worker.terminate()
                self._worker.wait()
                if not self._is_stopping:
                    self._worker, has_said_broken = self._start_worker(), False
            elif self._worker.poll() is not None and not has_said_broken:
                logger.warning("The worker has stopped. It will start again when code changes.")
                has_said_broken = True
            time.sleep(LOOK_EVERY)
        self._worker.wait()

    def _start_worker(self) -> subprocess.Popen:
        environment = {**os.environ, _VARIABLE: str(os.getpid())}
        command = [sys.executable, *sys.orig_argv[1:]]
        # In a session of its own, or it would get a Ctrl-C twice, and take that for two.
        return subprocess.Popen(command, env=environment, start_new_session=True)

    def _stop(self, *signal_details: object) -> None:
        self._is_stopping = True
        self._worker.terminate()


class _FileWatcher:
    """Watches all that is imported here, and the project's modules that only a job may import."""

    def __init__(self) -> None:
        self._times = self._read_times()

    def changed(self) -> Path | None:
        earlier, self._times = self._times, self._read_times()
        differences = earlier.items() ^ self._times.items()
        return min((path for path, _ in differences), default=None)

    def _read_times(self) -> dict[Path, int]:
        times = {}
        for path in {*autoreload.iter_all_python_module_files(), *_project_modules()}:
            with suppress(OSError):
                times[path] = path.stat().st_mtime_ns
        return times


def _project_modules() -> Iterator[Path]:
    root = Path(sys.path[0]).resolve()  # Where manage.py is.
    yield from root.glob("*.py")
    packages = {path.parent for path in root.glob("*/__init__.py")}
    packages.update(Path(config.path) for config in apps.get_app_configs())
    for package in packages:
        if not {"site-packages", "dist-packages"} & set(package.parts):
            yield from package.rglob("*.py")
