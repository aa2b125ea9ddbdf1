"""Raise an error in another thread, at a moment when that does no harm."""
import ctypes
import linecache
import sys
from itertools import starmap
from operator import methodcaller
from types import CodeType, FrameType
from typing import Callable

BAD_MOMENT_LASTS = 0.002
# An error in the first two can leave a lock held. Python ignores one in the others' callbacks.
_FRAGILE_MODULES = ("logging", "importlib._bootstrap", "weakref", "_weakrefset")


def raise_in(thread_id: int, error: type[BaseException], is_wanted: Callable[[], bool]) -> bool:
    """False if this is a bad moment for that thread to get it, or if it is no longer wanted."""
    raise_error = ctypes.pythonapi.PyThreadState_SetAsyncExc
    arguments = ctypes.c_ulong(thread_id), ctypes.py_object(error)
    if (frame := sys._current_frames().get(thread_id)) is None:
        return False
    line = frame.f_lineno
    if not is_wanted() or is_fragile(frame) and not _is_writing(frame.f_code, line):
        return False
    # It may have moved on. Threads switch after a call, but not after an unpacking that makes one.
    (latest,) = map(methodcaller("get", thread_id), starmap(sys._current_frames, [()]))
    if latest is frame and frame.f_lineno == line:
        raise_error(*arguments)
        return True
    return False


def is_fragile(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__") in _FRAGILE_MODULES


def _is_writing(code: CodeType, line: int | None) -> bool:
    """A thread that logs without pause is hardly ever found anywhere else."""
    if code.co_name not in ("emit", "flush"):
        return False
    return "acquire" not in linecache.getline(code.co_filename, line or 0)
