"""Threads in the process that enqueues, for development."""
