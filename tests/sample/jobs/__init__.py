"""Jobs that many tests use. The others are beside their tests."""
import time

from django.db import transaction

from django_activejob import ApplicationJob, retry_on
from tests.sample.models import Order
from tests.support import ledger


class Noop(ApplicationJob):
    def perform(self, /, *args, **kwargs):
        pass


class Note(ApplicationJob):
    """Writes its text in the ledger."""

    def perform(self, text="ran"):
        ledger.write(text)


class Stamp(ApplicationJob):
    def perform(self, lasts=0, page=""):
        ledger.write(time.monotonic(), page)
        time.sleep(lasts)


class Echo(ApplicationJob):
    track_status = True

    def perform(self, value):
        return value


class Rename(ApplicationJob):
    def perform(self, order: Order, name="renamed"):
        order.name = name
        order.save()


class Increments(ApplicationJob):
    def perform(self):
        with transaction.atomic():
            order = Order.objects.select_for_update().get()
            order.name = str(int(order.name) + 1)
            order.save()


class Fails(ApplicationJob):
    def perform(self, number):
        raise ValueError(number)


class Raise(ApplicationJob):
    """Fails until the ledger says "mended"."""

    def perform(self, message="boom", /, *args, **kwargs):
        ledger.write("ran")
        if "mended" not in ledger.read():
            raise RuntimeError(message)


@retry_on(RuntimeError, wait=3600, attempts=2, jitter=0)
class RaiseTwice(Raise):
    pass


class Hold(ApplicationJob):
    """Runs until the ledger says "go"."""

    def perform(self, name="held"):
        ledger.write(f"{name} started")
        ledger.wait_for("go")
        ledger.write(f"{name} ended")


def make_job(text):
    class Made(ApplicationJob):
        def perform(self):
            ledger.write(text)

    return Made


MadeFirst, MadeLast = make_job("first"), make_job("last")
