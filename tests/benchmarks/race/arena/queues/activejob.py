from django.conf import settings

import django_activejob as activejob
from arena import work


class Plain(activejob.ApplicationJob):
    def perform(self, number, cargo=None):
        work.perform(number)


class WithCallbacks(Plain):
    @activejob.before_enqueue
    @activejob.before_perform
    @activejob.after_perform
    def note(self):
        self.is_noted = True

    @activejob.around_perform
    def enclose(self):
        yield


@activejob.retry_on(ConnectionError, wait=3600)
@activejob.discard_on(activejob.DeserializationError)
class WithRules(Plain):
    pass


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


class Failing(WithRules):
    def perform(self, number):
        work.perform(number)
        raise ConnectionError(number)


Job = globals()[settings.JOB_CLASS]
cargo = [Job.cargo] if hasattr(Job, "cargo") else []


def enqueue(number):
    Job.perform_later(number, *cargo)


async def aenqueue(number):
    await Job.aperform_later(number, *cargo)


def enqueue_all(numbers):
    activejob.perform_all_later(Job(number, *cargo) for number in numbers)
