"""The queues of django-rq, with our own worker or with ``rqworker``."""
from django_activejob.adapters.extras import part_of


def perform(call: str) -> None:
    """What ``rqworker`` calls. Queued jobs name this path, so it has to stay.

    ``call`` is for people to read. The payload is in a field that RQ neither shows nor logs.
    """
    part_of("rq", "rqworker").perform_current_job()
