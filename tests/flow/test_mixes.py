"""Random mixes of the features, with failures, crashes and people's interventions."""
from collections import Counter

from django.db import transaction
from django.db.models import F
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from django_activejob import (
    ApplicationJob,
    Batch,
    debounce,
    discard_on,
    limit_concurrency,
    operations,
    retry_on,
    throttle,
    unique,
)
from django_activejob.adapters.sending.due_rows import catch_up
from django_activejob.flow.schedules.recurring import Schedule
from django_activejob.flow.schedules.timing import Cron
from django_activejob.models import BatchRecord, JobRecord, Reminder, Tie
from tests.flow.support import Hand, leftovers
from tests.sample.jobs import Noop
from tests.support.project import make_due, states


@discard_on(LookupError)
@retry_on(RuntimeError, wait=3600, attempts=2)
class Plain(ApplicationJob):
    def perform(self, key, conduct):
        for item in self.iterate("items", "ab"):
            if conduct == "fails once" and self.executions == 1 or conduct == "fails":
                raise RuntimeError
        if conduct == "gives up":
            raise LookupError
        if conduct == "adds" and self.batch:
            with self.batch:
                type(self).perform_later(1 - key, "succeeds")


def by_key(key):
    return key


@limit_concurrency(to=2, key=by_key, group="shared")
class Limited(Plain):
    pass


@unique(by_key)
@throttle(2, per=3600)
class UniqueAndThrottled(Limited):
    pass


@unique(by_key, until="finished")
@limit_concurrency(to=1)
@limit_concurrency(to=2, key=by_key, group="shared")
class UniqueToTheEnd(Plain):
    pass


@debounce(3600, by_key)
class Debounced(Limited):
    pass


SHARING = [Limited, UniqueAndThrottled, UniqueToTheEnd, Debounced]
jobs = st.tuples(
    st.sampled_from([Plain, *SHARING]),
    st.sampled_from([0, 1]),
    st.sampled_from(["succeeds", "fails once", "fails", "gives up", "adds"]),
    st.sampled_from(["now", "later", "by a schedule"]),
)
hands, picks = st.integers(0, 2), st.integers(0, 50)
events = st.one_of(
    st.tuples(st.just("enqueue"), st.lists(jobs, max_size=4), st.booleans(), st.booleans()),
    st.tuples(st.sampled_from(["claim", "claim", "run", "run", "suspend"]), hands),
    st.tuples(st.just("crash"), hands, st.booleans()),
    st.tuples(st.sampled_from(["retry", "discard"]), picks),
    st.tuples(st.just("pass_time")),
)


class World:
    def __init__(self):
        self._hands, self._claims = [Hand(number + 1) for number in range(3)], [[], [], []]
        self.batches = []

    def enqueue(self, wanted, is_a_batch, is_in_a_transaction):
        if is_in_a_transaction:
            with transaction.atomic():
                return self.enqueue(wanted, is_a_batch, False)
        if is_a_batch:
            name = len(self.batches)
            with Batch(on_finish=Noop(name, "finish"), on_success=Noop(name, "success")) as batch:
                self.enqueue(wanted, False, False)
            return self.batches.append(batch)
        for cls, key, conduct, when in wanted:
            if when == "by a schedule":
                Schedule(cls, Cron("0 0 * * *", None), (key, conduct), {}).enqueue(timezone.now())
            else:
                cls.set(wait=3600 if when == "later" else None).perform_later(key, conduct)

    def claim(self, hand):
        self._claims[hand] += self._hands[hand].claim(2)

    def run(self, hand):
        self._hands[hand].run(self._claims[hand])
        self._claims[hand] = []

    def suspend(self, hand):
        self._hands[hand].is_stopping = True
        self.run(hand)
        self._hands[hand].is_stopping = False

    def crash(self, hand, has_performed):
        self._hands[hand].perform(self._claims[hand] if has_performed else [])
        self._hands[hand].die()
        self._claims[hand] = []

    def retry(self, pick):
        operations.retry(self._pick(pick), "a person")

    def discard(self, pick):
        operations.discard(self._pick(pick), "a person")

    def pass_time(self):
        make_due()
        Reminder.objects.filter(due__gt=0).update(due=F("due") - 4000)
        catch_up()

    def settle(self):
        for hand in range(3):
            self.run(hand)
        for _ in range(60):
            self.pass_time()
            self._hands[0].work_off()
            if set(states()) <= {"finished", "failed", "discarded"}:
                return self.pass_time()

    def _pick(self, pick):
        pks = list(JobRecord.objects.exclude(job_class=Noop.job_name).values_list("pk", flat=True))
        return JobRecord.objects.filter(pk__in=sorted(pks)[pick % max(len(pks), 1) :][:2])


def assert_that_no_limit_is_exceeded():
    rows = JobRecord.objects.filter(state__in=["queued", "running"])
    let_go = [ApplicationJob.deserialize(text) for text in rows.values_list("payload", flat=True)]
    keys = Counter(job.args[0] for job in let_go if type(job) in SHARING)
    assert max(keys.values(), default=0) <= 2
    assert sum(type(job) is UniqueToTheEnd for job in let_go) <= 1


def check(script):
    for model in (JobRecord, Tie, Reminder, BatchRecord):
        model.objects.all().delete()
    world = World()
    for name, *arguments in script:
        getattr(world, name)(*arguments)
        assert_that_no_limit_is_exceeded()

    world.settle()

    assert set(states()) <= {"finished", "failed", "discarded"}
    assert not leftovers() and not Reminder.objects.exists()
    texts = JobRecord.objects.filter(job_class=Noop.job_name).values_list("payload", flat=True)
    fired = Counter(ApplicationJob.deserialize(text).args for text in texts)
    for name, batch in enumerate(world.batches):
        assert batch.counts().pending == 0 and fired[name, "finish"] == 1
        assert (not batch.counts().failed) <= fired[name, "success"] <= 1


def test_everything_ends_and_no_key_is_left(any_project):
    settings(max_examples=15)(given(st.lists(events, min_size=12, max_size=30))(check))()
