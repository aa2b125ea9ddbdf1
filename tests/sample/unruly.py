"""Jobs that do what a worker has to survive."""
import ctypes
import os
import signal
import time

from django.db.models import F

from django_activejob import ApplicationJob, after_discard, retry_on
from tests.sample.jobs import Hold
from tests.sample.models import Tally
from tests.support import ledger


@retry_on(Exception, attempts=None, wait=0)
class Poison(ApplicationJob):
    """Kills its process, until the ledger says "mended"."""

    def perform(self, how="kill"):
        ledger.write("poison")
        if "mended" not in ledger.read():
            die(how)

    @after_discard
    def mourn(self, error):
        ledger.write(type(error).__name__)


def die(how):
    if how == "exit":
        os._exit(0)
    elif how == "segfault":
        ctypes.string_at(0)
    elif how == "tree":
        os.killpg(0, signal.SIGKILL)
    os.kill(os.getpid(), signal.SIGKILL)


class Tallies(ApplicationJob):
    """Adds a row, and then works on for a moment, in which a kill can find it."""

    atomic = True

    def perform(self, number, seconds=0):
        Tally.objects.create(number=number)
        time.sleep(seconds)


class Bumps(ApplicationJob):
    def perform(self, tally):
        ledger.write(tally.pk)
        Tally.objects.filter(pk=tally.pk).update(number=F("number") + 1)


class HoldsTheLock(Hold):
    atomic = True


class HoldsTheGIL(ApplicationJob):
    def perform(self, name, seconds):
        ledger.write(f"{name} started")
        ctypes.PyDLL(None).sleep(seconds)
        ledger.write(f"{name} ended")
