"""The state of things at one moment. Each part is read once, when it is first asked for."""
import shlex
from datetime import timedelta
from typing import Iterator, NamedTuple

from django.utils.functional import cached_property
from django.utils.translation import gettext, ngettext

from django_activejob.adapters.choice import adapters_in_use
from django_activejob.core import clock
from django_activejob.models import JobRecord, State, WorkerRecord
from django_activejob.models.job_record import READY_ORDER
from django_activejob.models.locking import along_index
from django_activejob.operations.actions import IS_IN_A_BROKER
from django_activejob.operations.brokers import Brokers
from django_activejob.operations.counting import counts_by_state, total_of
from django_activejob.operations.queues import Queue, all_queues
from django_activejob.operations.running import Running, live_workers, running_jobs
from django_activejob.text import quoted

MOST_QUEUES_NAMED = 10
MISSING_AFTER = timedelta(seconds=20)


class Problem(NamedTuple):
    text: str
    command: str | None = None  # The one that fixes it.


class Status:
    def __init__(self, most_queued: int = 1_000_000) -> None:
        self._most_queued = most_queued  # To count in all queues together.

    @cached_property
    def brokers(self) -> Brokers:
        return Brokers()

    @cached_property
    def workers(self) -> list[WorkerRecord]:
        return live_workers()

    @cached_property
    def running(self) -> list[Running]:
        return running_jobs()

    @cached_property
    def queues(self) -> list[Queue]:
        return all_queues(self.brokers, self.workers, self._most_queued)

    @cached_property
    def counts(self) -> dict[str, int]:
        """By state, with the jobs that have no row."""
        rows = counts_by_state()
        return {state: total_of([n, self.without_a_row(state)]) for state, n in rows.items()}

    @property
    def needs_workers(self) -> bool:
        return not all(getattr(each, "runs_in_caller", False) for each in adapters_in_use())

    def without_a_row(self, state: str, queue: str | None = None) -> int:
        if state != State.RUNNING:
            return self.brokers.count(state, queue)
        jobs = (each.run.job for each in self.running if not each.has_row)
        return sum(queue in (None, job.queue_name) for job in jobs)

    def problems(self) -> Iterator[Problem]:
        yield from self.outages()
        yield from self.absence_of_workers()
        if self.needs_workers and self.workers:
            yield from self._unserved_queues()
            yield from self._jobs_missing_from_brokers()
        if names := [queue.name for queue in self.queues if queue.pause]:
            text = ngettext("The queue %s is paused.", "The queues %s are paused.", len(names))
            words = ["--"] * names[0].startswith("-") + names[:MOST_QUEUES_NAMED]
            yield Problem(text % _listed(names), _command("jobs", "resume", *words))

    def outages(self) -> Iterator[Problem]:
        for outage in dict.fromkeys(self.brokers.outages):
            text = gettext("It is unknown which jobs wait in a broker, so they are not counted.")
            yield Problem(f"{text} {outage}")

    def absence_of_workers(self) -> Iterator[Problem]:
        if self.needs_workers and not self.workers:
            yield Problem(gettext("No worker is running."), "python manage.py runjobs")

    def _unserved_queues(self) -> Iterator[Problem]:
        if names := [q.name for q in self.queues if q.queued and not (q.is_served or q.pause)]:
            text = ngettext(
                "Jobs are due in the queue %s, and no worker serves it.",
                "Jobs are due in the queues %s, and no worker serves them.",
                len(names),
            )
            option = f"--queues={','.join(names)}" if len(names) <= MOST_QUEUES_NAMED else ""
            yield Problem(text % _listed(names), _command("runjobs", option))

    def _jobs_missing_from_brokers(self) -> Iterator[Problem]:
        """While a job runs, its worker may hold others that it has fetched ahead."""
        if self.running or not self.brokers.are_known_to_be_empty:
            return
        sent = JobRecord.objects.filter(IS_IN_A_BROKER).order_by(*READY_ORDER)
        first = along_index(sent.values_list("scheduled_at")[:1])
        if any(clock.from_column(due) < clock.now() - MISSING_AFTER for [due] in first):
            text = gettext(
                "Some queued jobs were sent to a broker, and no broker in use has them. "
                "It may have lost them, or QUEUE_ADAPTER may have changed."
            )
            yield Problem(text, _command("jobs", "resend", "--all"))


def _listed(names: list[str]) -> str:
    more = ["…"] if names[MOST_QUEUES_NAMED:] else []
    return ", ".join([*map(quoted, names[:MOST_QUEUES_NAMED]), *more])


def _command(*words: str) -> str:
    return shlex.join(["python", "manage.py", *filter(None, words)])
