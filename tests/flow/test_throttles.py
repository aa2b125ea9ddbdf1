"""``@throttle``."""
import time

from django.db.models import F

from django_activejob import (
    ApplicationJob,
    before_perform,
    limit_concurrency,
    operations,
    perform_all_later,
    throttle,
)
from django_activejob.models import Attempt, JobRecord, Reminder, Tie
from tests.flow.support import Hand, leftovers, state_of
from tests.sample.flowing import TenASecond
from tests.sample.jobs import Stamp
from tests.support import ledger
from tests.support.project import states, wait_for_states
from tests.support.waiting import wait_until


@throttle(2, per=3600, key=lambda host: host)
class Fetch(ApplicationJob):
    def perform(self, host):
        ledger.write(host)


@throttle(3, per=3600)
@throttle(2, per=60)
@limit_concurrency(to=1, key=lambda host: host)
class FetchPolitely(Fetch):
    pass


@throttle(1, per=0.3)
class SlowToBegin(Stamp):
    @before_perform
    def dawdle(self):
        time.sleep(0 if ledger.read() else 0.2)


def let_time_pass(seconds):
    Reminder.objects.filter(due__gt=0).update(due=F("due") - seconds)


def shortest_span_of(count, starts):
    starts = sorted(starts)
    return min(last - first for first, last in zip(starts, starts[count - 1 :]))


def test_each_key_gets_so_many_starts_and_the_rest_wait_for_the_period(any_project):
    perform_all_later(Fetch(host) for host in "aaaaab")

    Hand().work_off()
    assert sorted(ledger.read()) == list("aab") and states() == {"finished": 3, "blocked": 3}

    let_time_pass(3500)
    Hand().work_off()
    assert len(ledger.read()) == 3
    let_time_pass(101)
    Hand().work_off()
    assert states() == {"finished": 5, "blocked": 1} and not Attempt.objects.exists()


def test_the_period_counts_from_a_start_and_not_from_when_the_job_was_queued(project):
    perform_all_later(Fetch("a") for _ in range(4))
    let_time_pass(7200)  # No worker is running.

    Hand().work_off()

    assert ledger.read() == ["a", "a"]


def test_a_job_that_is_discarded_before_its_start_uses_up_nothing(project):
    first, _, third = (Fetch.perform_later("a") for _ in range(3))

    operations.discard(JobRecord.objects.filter(job_id=first.job_id), "a person")

    assert state_of(third) == "queued"


def test_a_run_after_a_crash_is_another_start_and_still_runs_alone(any_project):
    job, dying = Fetch.perform_later("a"), Hand(2)
    for _ in range(2):
        dying.perform(dying.claim())
        dying.die()
        dying.run(dying.claim())
    assert ledger.read() == ["a", "a"] and state_of(job) == "blocked"

    let_time_pass(3601)
    Hand().work_off()

    assert ledger.read() == ["a", "a", "a"] and state_of(job) == "finished"


def test_several_throttles_and_a_limit_all_hold(any_project):
    perform_all_later(FetchPolitely(host) for host in "aabbc")

    for seconds, runs in [(0, 2), (61, 3), (61, 3), (3600, 5)]:
        let_time_pass(seconds)
        Hand().work_off()
        assert len(ledger.read()) == runs
    let_time_pass(3601)
    Hand().work_off()
    assert not (Tie.objects.exists() or Reminder.objects.exists())


def test_slow_callbacks_do_not_bring_two_calls_of_perform_closer(project):
    perform_all_later(SlowToBegin() for _ in range(2))

    Hand().work_off()

    assert shortest_span_of(2, ledger.read()) >= 0.3


def test_no_sliding_second_holds_more_starts_than_the_limit(server_project):
    perform_all_later(TenASecond() for _ in range(40))
    for _ in range(2):
        server_project.start_worker("--processes=2")

    wait_for_states(finished=40)

    assert shortest_span_of(11, ledger.read()) >= 1
    wait_until(lambda: not leftovers())


def test_a_burst_on_any_broker_sees_a_throttle_through_and_holds_up_no_other_job(broker_project):
    perform_all_later(TenASecond(page="starts") for _ in range(25))
    Stamp.perform_later()

    broker_project.drain()

    starts = ledger.read("starts")
    assert len(starts) == 25 and shortest_span_of(11, starts) >= 1
    assert ledger.read()[0] < starts[10]
