"""A checker must report the lines that are marked, and no others. This file is never run."""
from datetime import timedelta
from typing import Generic, TypeVar

from django_activejob import (
    ApplicationJob,
    around_perform,
    before_enqueue,
    debounce,
    discard_on,
    limit_concurrency,
    perform_all_later,
    recurring,
    rescue_from,
    retry_on,
    throttle,
    unique,
)
from django_activejob.testing import Jobs

T = TypeVar("T")


@retry_on(ConnectionError, wait=lambda executions, error: executions)
@discard_on(KeyError)
@limit_concurrency(to=2, key=lambda order, **rest: order)
@throttle(10, per=timedelta(seconds=1))
@recurring("30 2 * * *", args=(1,))
@unique()
class Receipt(ApplicationJob):
    queue_name = "mail"
    timeout = 60
    total: int = 0

    def perform(self, order: int, *, copy_to: str = "") -> str:
        self.set(wait=5).perform_later(order)
        self.retry_job(wait=1)
        return copy_to

    @before_enqueue
    def count(self) -> int:
        return 1

    @around_perform
    def enclose(self):
        yield

    @rescue_from(ValueError)
    def excuse(self, error: ValueError) -> None:
        ...


@debounce(5)
class Inherits(Receipt):
    def priority(self) -> int:
        return 1


class Fetch(ApplicationJob):
    async def perform(self, url: str) -> bytes:
        return b""


class Keeps(ApplicationJob, Generic[T]):
    def perform(self, value: T) -> None:
        ...


class InRuby(ApplicationJob):
    job_name = "InRuby"


async def right(cls: type[Receipt], any_class: type[ApplicationJob], jobs: Jobs) -> object:
    job: Receipt | None = Receipt.perform_later(1, copy_to="a")
    job = Receipt.set(wait=10).set(queue="slow", priority=1).perform_later(order=1)
    job = await Receipt.aperform_later(1)
    job = await Receipt.set(wait=timedelta(1)).aperform_later(1)
    job = cls.perform_later(1)
    job = Receipt(1).set(wait=1).perform_later()
    job = Receipt(1).enqueue(wait=1)
    child: Inherits | None = Inherits.perform_later(1)
    text: str = Receipt.perform_now(1) + Receipt.set(queue="a").perform_now(1)
    data: bytes = Fetch.perform_now("a") + Fetch.set(queue="a").perform_now("a")
    Receipt().perform(1)
    Keeps.perform_later(1)
    Keeps.set(wait=1).perform_later(Keeps(1))
    any_class.perform_later(1, a=2)
    InRuby.set(wait=1).perform_later(1, a=2)
    perform_all_later(Receipt(n) for n in range(3))
    return job, child, text, data, jobs.assert_enqueued(Receipt, args=[1]).total


async def wrong(cls: type[Receipt]) -> None:
    Receipt.perform_later("1")  # wrong
    Receipt.perform_later()  # wrong
    Receipt.perform_later(1, "a")  # wrong
    Receipt.perform_later(1, copy="a")  # wrong
    Receipt.perform_now(1, copy_to=2)  # wrong
    Receipt.set(wait=10).perform_later("1")  # wrong
    Receipt.set(wait=10).set(queue="a").perform_now()  # wrong
    await Receipt.aperform_later("1")  # wrong
    await Receipt.set(wait=10).aperform_later("1")  # wrong
    Inherits.perform_later("1")  # wrong
    cls.perform_later("1")  # wrong
    Fetch.perform_later(1)  # wrong
    Receipt.set(wait="soon")  # wrong
    Receipt.set(countdown=10)  # wrong
    Receipt.perform_later(1).job_id  # wrong
    Receipt.perform_now(1) + 1  # wrong
    Fetch.perform_now("a") + "b"  # wrong
    Receipt(1).count() + "a"  # wrong
    Receipt(1).totals  # wrong
    Receipt.delay(1)  # wrong
    Receipt("1")  # wrong for mypy
