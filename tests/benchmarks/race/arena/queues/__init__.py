"""A module for each queue, with ``enqueue(number)`` and, if it has a way, ``enqueue_all``."""
