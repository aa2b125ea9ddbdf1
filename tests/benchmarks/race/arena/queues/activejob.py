from contextlib import nullcontext

from django.conf import settings

import django_activejob as activejob
from arena import work


class Plain(activejob.ApplicationJob):
    def perform(self, number, cargo=None):
        work.perform(number)


@activejob.retry_on(ConnectionError, wait=0, attempts=2)
@activejob.discard_on(activejob.DeserializationError)
class WithCallbacksAndRules(Plain):
    @activejob.before_enqueue
    @activejob.before_perform
    @activejob.after_perform
    def note(self):
        self.is_noted = True

    @activejob.around_perform
    def enclose(self):
        yield


class WithAModel(Plain):
    cargo = work.Account.from_db("default", ["id", "balance"], [1, 0])


class With100KB(Plain):
    cargo = [{"id": n, "name": "x" * 60} for n in range(1000)]


class Atomic(Plain):
    atomic = True


class Tracked(Plain):
    track_status = True


class WithATimeout(Plain):
    timeout = 60


@activejob.limit_concurrency(to=1, key=lambda number: number % 1000)
class Limited(Plain):
    pass


@activejob.limit_concurrency(to=1)
class OneAtATime(Plain):
    pass


@activejob.throttle(100_000, per=1)
class Throttled(Plain):
    pass


@activejob.unique()
class Unique(Plain):
    pass


@activejob.debounce(0.001)
class Debounced(Plain):
    pass


class InABatch(Plain):
    pass


class WithAStep(Plain):
    def perform(self, number):
        self.step("work", work.perform, number)


class FailingTwice(WithCallbacksAndRules):
    def perform(self, number):
        if self.executions == 2:
            work.perform(number)
        raise ConnectionError(number)


Job = globals()[settings.JOB_CLASS]
cargo = [Job.cargo] if hasattr(Job, "cargo") else []


def enqueue(number):
    Job.perform_later(number, *cargo)


async def aenqueue(number):
    await Job.aperform_later(number, *cargo)


def enqueue_all(numbers):
    with activejob.Batch() if Job is InABatch else nullcontext():
        activejob.perform_all_later(Job(number, *cargo) for number in numbers)


def schedule_all(numbers, moment):
    activejob.perform_all_later(Job(number).set(wait_until=moment) for number in numbers)
