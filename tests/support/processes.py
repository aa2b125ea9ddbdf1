"""Real processes that a test can watch, signal and be sure to end."""
import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.support.waiting import wait_until

ROOT = Path(__file__).resolve().parents[2]


def is_running(pid):
    return _state_and_parent(pid)[0] not in "ZX"


def children_of(parent):
    pids = sorted(int(name) for name in os.listdir("/proc") if name.isdigit())
    return [pid for pid in pids if _state_and_parent(pid)[1] == str(parent)]


def family_of(pid):
    """It and its descendants, as far as they are running."""
    descendants = [each for child in children_of(pid) for each in family_of(child)]
    return list(filter(is_running, [pid, *descendants]))


def _state_and_parent(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    except (FileNotFoundError, ProcessLookupError):
        return "X", None


class Process:
    """It leads a process group, as it would when started from a terminal."""

    def __init__(self, command, env, cwd=ROOT, input=""):
        self._log = tempfile.TemporaryFile("a+b")
        python_path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        self._popen = subprocess.Popen(
            command,
            cwd=cwd,
            env={**os.environ, "PYTHONPATH": python_path, "PYTHONUNBUFFERED": "1", **env},
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
        )
        self._popen.stdin.write(input.encode())
        self._popen.stdin.close()
        self.pid = self._popen.pid

    @property
    def output(self):
        return os.pread(self._log.fileno(), 1 << 26, 0).decode()

    def wait_for_output(self, text):
        wait_until(lambda: text in self.output or self._popen.poll() is not None)
        assert text in self.output, f"Exit code {self._popen.poll()}: {self.output}"

    def wait(self, timeout=60):
        return self._popen.wait(timeout)

    def succeed(self):
        """Wait for a clean exit, and return the output."""
        assert self.wait() == 0, self.output
        return self.output

    def signal(self, number):
        self._popen.send_signal(number)

    def signal_group(self, number):
        os.killpg(self.pid, number)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with suppress(ProcessLookupError, PermissionError):
            self.signal_group(signal.SIGKILL)
        self._popen.wait()
        if "PYTEST_CURRENT_TEST" in os.environ:
            print(self.output[-20_000:])  # Shown when the test fails.
        self._log.close()
