"""Stand in for a second thread that gets its turn at the worst moment, by giving it every turn."""
import sys
from contextlib import contextmanager


@contextmanager
def at_every_line(module, interruption):
    """Also at each call from that module, since a thread can lose its turn within a line."""

    def trace(frame, event, argument):
        if any(each and each.f_globals is vars(module) for each in (frame, frame.f_back)):
            interruption()
            return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(previous)
