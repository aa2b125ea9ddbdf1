"""What Linux tells about the processes on this host."""
import mmap
import os
import signal
import socket
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Iterable, NamedTuple


class _Status(NamedTuple):
    state: str
    parent: int
    group: int
    pages: int  # Those that are in memory.


def process_name(pid: int | None = None) -> str:
    """Its host and id."""
    return f"{socket.gethostname()}:{pid or os.getpid()}"


def megabytes_of(pid: int, with_descendants: bool) -> int | None:
    """None on other systems."""
    pids = [pid, *(_descendants(pid) if with_descendants else ())]
    return sum(_status(each).pages for each in pids) * mmap.PAGESIZE >> 20 or None


def has_ended_or_stopped(pid: int) -> bool:
    """Never true on other systems."""
    return sys.platform == "linux" and _status(pid).state in "XZT"


def kill_with_descendants(pid: int) -> None:
    # A process that kills itself has to come last. Any other must not see its children die.
    doomed = [pid, *_descendants(pid)]
    _kill(reversed(doomed) if pid == os.getpid() else doomed)


def kill_descendants(pid: int) -> None:
    _kill(_descendants(pid))


def _descendants(pid: int) -> list[int]:
    """Those that left its process group meant to outlive it. Other systems show none."""
    children = defaultdict(list)
    for path in Path("/proc").glob("[0-9]*"):
        if (status := _status(int(path.name))).group == os.getpgrp():
            children[status.parent].append(int(path.name))
    found = children[pid]
    for each in found:
        found += children[each]
    return found


def _kill(pids: Iterable[int]) -> None:
    for each in pids:
        with suppress(OSError):
            os.kill(each, getattr(signal, "SIGKILL", signal.SIGTERM))


def _status(pid: int) -> _Status:
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return _Status("X", 0, 0, 0)
    return _Status(fields[0].decode(), int(fields[1]), int(fields[2]), int(fields[21]))
