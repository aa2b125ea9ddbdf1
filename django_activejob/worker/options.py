"""What a ``runjobs`` was asked to do."""
import os
from dataclasses import dataclass

from django_activejob.text import counted

MOST_PROCESSES_BY_DEFAULT = 4


def default_processes() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MOST_PROCESSES_BY_DEFAULT)


@dataclass(frozen=True)
class Options:
    queues: tuple[str, ...]  # Empty for one that only dispatches.
    processes: int
    threads: int
    burst: bool
    shutdown_timeout: float
    max_memory: int | None  # In megabytes.
    verbosity: int

    def __str__(self) -> str:
        if self.queues == ("*",):
            queues = "all queues"
        else:
            queues = f"{'queues' if self.queues[1:] else 'queue'} {', then '.join(self.queues)}"
        processes = counted(self.processes, "process", "processes")
        return f"{queues} with {processes} of {counted(self.threads, 'thread')}"
