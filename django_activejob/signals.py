"""Signals for each event in a job's life.

The sender is the job's class. Receivers get ``job=``, and ``error=`` where there is one::

    @receiver(job_failed)
    def count_failure(sender, job, error, **kwargs): ...
"""
from django.dispatch import Signal

job_enqueued = Signal()
job_started = Signal()
job_finished = Signal()
job_retried = Signal()
job_discarded = Signal()
job_failed = Signal()
