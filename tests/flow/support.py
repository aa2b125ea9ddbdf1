"""Drive flow control from the test's own process, through the database queue's real parts."""
from django_activejob.adapters.connections.between_jobs import ThreadConnections
from django_activejob.adapters.fetching.all_sources import Backend
from django_activejob.adapters.fetching.worker_exit import WorkerExit
from django_activejob.adapters.monitoring.run_counts import Tally
from django_activejob.adapters.running.delivery import Runner
from django_activejob.adapters.sending.due_rows import catch_up
from django_activejob.core import locale
from django_activejob.models import JobRecord, Reminder, Tie


class Hand:
    """A worker that does one thing at a time, when it is told to."""

    def __init__(self, number=1):
        self.is_stopping = False
        self._number, self._backend = number, Backend(["*"])
        self._queue = self._backend.queue_of(number)
        self._runner = Runner.for_this_thread(
            ThreadConnections(), Tally(), lambda: self.is_stopping
        )

    def claim(self, limit=1):
        self._queue.heed_pauses(0)
        return self._queue.fetch_suspect() or self._queue.fetch(limit)

    @locale.preserved()
    def perform(self, claims):
        """Without storing what they came to."""
        return [(source, source.run(item, self._runner)) for source, item in claims]

    def run(self, claims):
        self._queue.acknowledge([each for each in self.perform(claims) if each[1]])

    def run_next(self, limit=1):
        self.run(self.claim(limit))

    def die(self):
        self._backend.recover(WorkerExit(self._number, has_crashed=True))

    def work_off(self):
        """All that is due, and what that lets go."""
        while (claims := self.claim()) or catch_up() or (claims := self.claim()):
            self.run(claims)


def state_of(job):
    return JobRecord.objects.filter(job_id=job.job_id).values_list("state", flat=True).first()


def leftovers():
    """The keys that are held or waited for, and those that are yet to be looked at."""
    ties = Tie.objects.filter(status__in=[Tie.WAITING, Tie.HOLDING])
    reminders = Reminder.objects.filter(due=Reminder.AT_ONCE)
    return [key for rows in (ties, reminders) for key in rows.values_list("flow_key", flat=True)]


def most_at_once(spans):
    edges = sorted(edge for began, ended in spans for edge in [(began, 1), (ended, -1)])
    live, most = 0, 0
    for _, change in edges:
        live += change
        most = max(most, live)
    return most
