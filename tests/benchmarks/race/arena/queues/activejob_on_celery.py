from arena.queues import celery  # noqa: F401 (the app)
from arena.queues.activejob import aenqueue, enqueue, enqueue_all  # noqa: F401
