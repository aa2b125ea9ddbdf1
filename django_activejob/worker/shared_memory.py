"""The memory that a supervisor shares with one of its processes.

It can be read while that process is stuck in C code, and after its death. Times in it are from
``time.monotonic()``, which all processes on a host share.
"""
from ctypes import Structure, c_bool, c_char, c_double, c_int64

TROUBLE_BYTES = 400
RECENT_JOBS = 2048  # More than a process can hold.


class SharedState(Structure):
    _fields_ = [
        # From the supervisor.
        ("lease_until", c_double),  # Nobody can take the process for dead before then.
        ("void_before", c_double),  # Claims that were asked for before then must not be started.
        ("pauses_mark", c_int64),  # Stands for the queues that are paused. Zero if unknown.
        ("suspects_wait", c_bool),
        ("may_leave", c_bool),  # It is to end as soon as it finds no job.
        ("is_quiet", c_bool),  # It is to fetch no more, but to stay.
        # From either.
        ("is_stopping", c_bool),
        # From the process.
        ("held", c_int64),  # Claims whose results are not stored yet.
        ("recent", c_int64 * RECENT_JOBS),  # The tickets of the jobs that it has run last.
        ("polled_at", c_double),  # When its poller last got through to the queue.
        ("pulse_at", c_double),  # When it last ran Python code, to within a moment.
        ("trouble", c_char * TROUBLE_BYTES),  # Why its poller cannot use the queue.
        ("outgrew", c_int64),  # Its megabytes, once they are past --max-memory.
        ("is_done", c_bool),
    ]


class RunnerSlot(Structure):
    """What one runner is doing."""

    _fields_ = [
        ("ticket", c_int64),  # The queue's number for the job. Zero between jobs.
        ("began", c_double),  # It also tells this run from any other.
        ("deadline", c_double),  # When the job's timeout runs out.
        ("stopped", c_double),  # When the run began of which only the handlers are left.
        # From the supervisor: when the run began that is to be cancelled, and when it said so.
        ("cancelled", c_double),
        ("cancelled_at", c_double),
    ]
