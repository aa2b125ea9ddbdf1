"""Recurring jobs. Only a process that imports this has them, since every worker would run them."""
from django_activejob import ApplicationJob, before_enqueue, recurring
from tests.support import ledger


@recurring(every=1)
class Tick(ApplicationJob):
    def perform(self):
        ledger.write([self.job_id, self.scheduled_at.timestamp()])


@recurring(every=1)
class Broken(Tick):
    @before_enqueue
    def refuse(self):
        raise RuntimeError("out of order")
