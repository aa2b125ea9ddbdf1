"""Jobs under flow control that both tests and benchmarks use."""
import os
import resource
import time

from django_activejob import ApplicationJob, limit_concurrency, throttle
from tests.sample.jobs import Stamp
from tests.sample.models import Order
from tests.support import ledger
from tests.support.processes import is_running
from tests.support.waiting import wait_until


@throttle(10, per=1)
class TenASecond(Stamp):
    pass


@limit_concurrency(to=1)
class InLine(ApplicationJob):
    def perform(self, holds=False):
        if holds:
            ledger.write("holding")
            wait_until(lambda: "go" in ledger.read(), timeout=300)
        ledger.write(time.monotonic(), "line")


@limit_concurrency(to=2)
class CountsTheLiving(ApplicationJob):
    """Each run notes how many, with itself, have begun and have neither ended nor died."""

    def perform(self):
        ledger.write([os.getpid(), "began"])
        ledger.write(len(pids_at_work()), "living")
        time.sleep(0.05)
        ledger.write([os.getpid(), "ended"])


def pids_at_work():
    return [pid for pid, last in dict(ledger.read()).items() if last == "began" and is_running(pid)]


class WalksTheOrders(ApplicationJob):
    def perform(self):
        began, peaks = time.monotonic(), []
        for done, _ in enumerate(self.iterate("orders", Order.objects.all()), start=1):
            self.report_progress(done)
            if done % 100_000 == 0:
                peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
        walked = time.monotonic()
        for done in range(1_000_000):
            self.report_progress(done, 1_000_000)
        ledger.write([walked - began, peaks[-1] - peaks[0], (time.monotonic() - walked) * 1000])
