"""The object behind the ``jobs`` fixture and ``self.jobs``."""
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, Iterable, Iterator, Mapping, Sequence, Type, TypeVar

from django_activejob.adapters.test import Entry, TestAdapter
from django_activejob.core.adapter_lookup import all_jobs_on
from django_activejob.core.job import ApplicationJob
from django_activejob.testing import running
from django_activejob.testing.expectations import Expectation, job_classes_in

J = TypeVar("J", bound=ApplicationJob)
JobClasses = Type[ApplicationJob] | Iterable[Type[ApplicationJob]]
Moment = datetime | timedelta | float

# pytest and unittest then end a traceback at the test's own line.
__tracebackhide__ = __unittest = True


class Jobs:
    """Records the jobs that a test enqueues, and runs them when it asks::

    checkout(order)
    jobs.assert_enqueued(SendReceipt, args=[order], queue="mail")
    jobs.drain()
    """

    def __init__(self) -> None:
        self._adapter = TestAdapter()
        self._performed: list[ApplicationJob] = []

    @contextmanager
    def recording(self) -> Iterator["Jobs"]:
        """Starts empty, and puts every job class on the test adapter until the block exits."""
        self.clear()
        with all_jobs_on(self._adapter):
            yield self

    @property
    def enqueued(self) -> list[ApplicationJob]:
        """The jobs that wait, retries included, oldest first."""
        return self._adapter.enqueued

    @property
    def performed(self) -> list[ApplicationJob]:
        """One job for each run, however that ended."""
        return list(self._performed)

    def assert_enqueued(
        self,
        job_class: type[J],
        *,
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
        queue: str | None = None,
        at: Moment | None = None,
        count: int | None = None,
    ) -> J:
        """Returns the first such job. Without ``count``, one or more will do.

        ``at`` is a datetime, or the wait as seconds or a timedelta. It may be a second off.
        """
        expected = Expectation(job_class, args, kwargs, queue, at)
        return expected.require(count, "enqueued", self.enqueued, others=self._performed)

    def assert_not_enqueued(
        self,
        job_class: type[ApplicationJob] = ApplicationJob,
        *,
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
        queue: str | None = None,
        at: Moment | None = None,
    ) -> None:
        """With no class, that no job is."""
        self.assert_enqueued(job_class, args=args, kwargs=kwargs, queue=queue, at=at, count=0)

    def assert_performed(
        self,
        job_class: type[J],
        *,
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
        queue: str | None = None,
        at: Moment | None = None,
        count: int | None = None,
    ) -> J:
        """As ``assert_enqueued``, for runs: a job that was retried once counts twice."""
        expected = Expectation(job_class, args, kwargs, queue, at)
        return expected.require(count, "performed", self._performed, others=self.enqueued)

    def perform_enqueued(
        self,
        *,
        only: JobClasses | None = None,
        exclude: JobClasses = (),
        queue: str | None = None,
    ) -> int:
        """Run the jobs that wait now, once each, and return how many ran."""
        wanted = [Expectation(each, queue=queue) for each in job_classes_in(only)]
        unwanted = [Expectation(each) for each in job_classes_in(exclude)]

        def is_chosen(entry: Entry) -> bool:
            is_wanted = any(each.is_met_by(entry.job) for each in wanted)
            return is_wanted and not any(each.is_met_by(entry.job) for each in unwanted)

        return running.run_once_each(filter(is_chosen, self._adapter.waiting()), self._performed)

    def drain(self) -> int:
        """Run jobs, their retries and all that they enqueue, at once. Returns how many runs."""
        return running.drain(self._adapter, self._performed)

    def clear(self) -> None:
        """Forget what is enqueued and what was performed."""
        self._adapter.clear()
        self._performed.clear()
