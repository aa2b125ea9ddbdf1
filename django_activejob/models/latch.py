"""A fixed set of rows to lock, so that only one process at a time decides about a key."""
import zlib
from contextlib import contextmanager
from typing import Collection, Iterator

from django.db import models

from django_activejob.models import bulk
from django_activejob.models.base import JobTableManager, job_connection
from django_activejob.models.locking import limited_idling, queue_transaction, row_lock

LATCHES = 256


class Latch(models.Model):
    id = models.SmallIntegerField(primary_key=True)

    objects = JobTableManager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()


@contextmanager
def latched(keys: Collection[str], patiently: bool) -> Iterator[set[str]]:
    """A transaction, and the keys that it has to itself. Unless it is patient, those may be few."""
    latches = {key: zlib.crc32(key.encode()) % LATCHES for key in keys}
    wanted = set(latches.values())
    while True:
        with limited_idling(), queue_transaction(by_index=True):
            held = _lock(wanted, patiently)
            if held == wanted or not patiently and Latch.objects.count() == LATCHES:
                yield {key for key, latch in latches.items() if latch in held}
                return
        Latch.objects.bulk_create(map(Latch, range(LATCHES)), ignore_conflicts=True)


def _lock(latches: set[int], patiently: bool) -> set[int]:
    if not job_connection().features.has_select_for_update:  # SQLite's transaction is a lock.
        return latches
    statement = f"SELECT id FROM {Latch._meta.db_table} WHERE id IN ({{}}) ORDER BY id"
    return {pk for [pk] in bulk.select(f"{statement} {row_lock(patiently)}", sorted(latches))}
