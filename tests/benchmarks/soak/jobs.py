"""The soak's jobs. Each run writes its start and its end in the ledger."""
import os
import time

from django import db

from django_activejob import ApplicationJob, around_perform, retry_on
from tests.sample.models import Tally
from tests.support import ledger


@retry_on(db.Error, RuntimeError, wait=0.1, attempts=None)
class Plain(ApplicationJob):
    def perform(self, number, seconds):
        time.sleep(seconds)

    @around_perform
    def keep_the_ledger(self):
        def write(event):
            ledger.write([self.args[0], event, os.getpid(), time.monotonic()])

        write("start")
        try:
            yield
        except Exception:
            write("error")
            raise
        write("end")


class FailsOnce(Plain):
    def perform(self, number, seconds):
        if self.executions == 1:
            raise RuntimeError


class Atomic(Plain):
    """Writes a row, and enqueues a job whose number is the negative of its own."""

    atomic = True

    def perform(self, number, seconds):
        Tally.objects.create(number=number)
        Plain.perform_later(-number, seconds)
        time.sleep(seconds)
