"""What Django keeps for each thread or task: its language, its time zone and its connections."""
import threading
from asyncio import _get_running_loop
from typing import Any

from asgiref.sync import SyncToAsync
from django.db import connections


def values_of(local: Any) -> dict[str, Any]:
    """The attributes that an asgiref ``Local`` has for the caller.

    Reading one takes as long as a tenth of an empty job, nearly all of it to find out who asks.
    """
    thread = threading.current_thread()
    stands_for_a_task = _get_running_loop() or thread in SyncToAsync.launch_map
    values = None if stands_for_a_task else thread.__dict__.get(local._attr_name)
    return local._get_storage() if values is None else values


def used_connections() -> dict[str, Any]:
    """The caller's, by alias. Unlike ``connections.all()``, it makes none."""
    return values_of(connections._connections)  # type: ignore[attr-defined]
