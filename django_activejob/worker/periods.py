"""Every period that follows from ``WORKER_LOST_AFTER``, in seconds."""
from django_activejob import conf


class Periods:
    def __init__(self) -> None:
        self.lost_after = lost_after = min(conf.get("WORKER_LOST_AFTER").total_seconds(), 10**6)
        self.beat = lost_after / 6
        self.recovery_check = min(lost_after / 15, 2)
        # How long after a beat began its processes may start jobs.
        self.lease = lost_after * 2 / 3
        # A longer gap between two beats means that the database was out of reach.
        self.outage = lost_after / 2
        # How long the worker's own statements wait for a silent database.
        self.patience = max(lost_after / 8, 1)
        # How long after an outage a live worker may still be waiting on a dead connection.
        self.reconnecting = 2 * max(self.patience, 2)
