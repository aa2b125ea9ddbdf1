"""``@recurring``."""
import json
import signal
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
import pytz
from django.core.management import CommandError
from django.db import connections
from freezegun import freeze_time
from hypothesis import given, settings
from hypothesis import strategies as st

from django_activejob import (
    ApplicationJob,
    InvalidArguments,
    InvalidOption,
    before_enqueue,
    operations,
    recurring,
    unique,
)
from django_activejob.flow.schedules import recurring as declarations
from django_activejob.flow.schedules.describing import in_words
from django_activejob.flow.schedules.scheduler import Scheduler
from django_activejob.models import JobRecord, ScheduleRecord
from tests.flow.support import Hand, leftovers
from tests.sample.jobs import Noop
from tests.sample.models import Order
from tests.support import ledger
from tests.support.admin import MARKUP, SCHEDULES, html, logged_in, superuser, text
from tests.support.project import jobs_command, states
from tests.support.waiting import wait_until

START = datetime(2022, 1, 1, 0, 10, tzinfo=timezone.utc)
WORKER = """
import django, sys; django.setup()
import tests.sample.scheduled
from django.core.management import call_command
call_command("runjobs", "--processes=1", *sys.argv[1:])
"""


class Report(ApplicationJob):
    def perform(self, kind="full", *, token=None):
        ledger.write(kind)
        if kind == "broken":
            raise RuntimeError


class Cleanup(Report):
    @before_enqueue
    def check(self):
        if "out of order" in ledger.read("faults")[-1:]:
            raise RuntimeError(f"No {MARKUP}")


class Meddles(Report):
    @before_enqueue
    def add_a_count(self):
        self.args[0].append(Order.objects.using("other").count())


@unique()
class Single(Report):
    pass


@pytest.fixture
def deploy(monkeypatch):
    """Replaces a class's schedules, as a deploy would, and returns a new worker's scheduler."""

    def with_schedules(*decorators, on=Report):
        monkeypatch.setattr(on, declarations._SCHEDULES, (), raising=False)
        for decorator in reversed(decorators):
            decorator(on)
        return Scheduler()

    return with_schedules


def visit(scheduler, **since_the_start):
    """Returns how many jobs it enqueues at that time."""
    before = JobRecord.objects.count()
    with freeze_time(START + timedelta(**since_the_start), ignore=["_pytest", "selenium"]):
        scheduler()
    return JobRecord.objects.count() - before


def timing_of(*args, **kwargs):
    cls = recurring(*args, **kwargs)(type("Timed", (Noop,), {}))
    return declarations.schedules_of(cls)[0].timing


def listed(*arguments):
    return json.loads(jobs_command("schedules", "--json", *arguments))


@pytest.mark.parametrize(
    "zone, gap, use_tz", [("America/New_York", "03-13", False), ("Europe/Berlin", "03-27", True)]
)
def test_daily_jobs_run_once_each_day_of_a_year_at_the_local_time(
    postgresql_project, deploy, monkeypatch, zone, gap, use_tz
):
    postgresql_project.configure(USE_TZ=use_tz, TIME_ZONE=zone)
    times = ["01:30", "02:30", "14:00"]
    scheduler = deploy(*(recurring(f"{t[3:]} {t[:2]} * * *", args=[t]) for t in times))
    now = datetime(2022, 1, 1, tzinfo=ZoneInfo(zone)).astimezone(timezone.utc)
    runs = []
    # A year of real enqueues would take seconds. What they do is tested below.
    monkeypatch.setattr(declarations.Schedule, "enqueue", lambda s, slot: runs.append((s, now)))
    monkeypatch.setattr("django_activejob.core.clock.now", lambda: now)

    while now.astimezone(ZoneInfo(zone)).year == 2022:
        scheduler()
        now = min(scheduler._visit_at.values())

    days = [f"{datetime(2022, 1, 1) + timedelta(n):%m-%d}" for n in range(365)]
    for t in times:
        local = [f"{at.astimezone(ZoneInfo(zone)):%m-%d %H:%M}" for s, at in runs if s.args == (t,)]
        assert local == [f"{day} {'03:00' if (day, t) == (gap, '02:30') else t}" for day in days]


@settings(max_examples=100)
@given(
    expression=st.sampled_from(["30 1 * * *", "30 2 * * *", "*/20 * * * *", "0 0-4 * * *"]),
    zone=st.sampled_from(["America/New_York", "Europe/Berlin"]),
    change=st.sampled_from(["2022-03-13T07", "2022-11-06T06", "2022-03-27T01", "2022-10-30T01"]),
    seconds=st.integers(-7200, 7200),
)
def test_around_a_change_of_clocks_the_next_slot_is_the_same_from_any_moment_before_it(
    expression, zone, change, seconds
):
    timing, middle = timing_of(expression, time_zone=zone), datetime.fromisoformat(
        f"{change}:00+00:00"
    )
    slot, moment = middle - timedelta(days=1), middle + timedelta(seconds=seconds)
    while slot <= moment:
        slot = timing.after(slot)

    assert timing.after(moment) == slot


def test_a_new_schedule_waits_for_its_first_slot_which_only_one_worker_takes(any_project, deploy):
    workers = [deploy(recurring("@hourly")), Scheduler()]

    assert [visit(each, minutes=m) for m in (0, 49, 50, 51) for each in workers] == [0] * 4 + [
        1,
        0,
        0,
        0,
    ]
    assert json.loads(JobRecord.objects.get().payload)["scheduled_at"] == "2022-01-01T01:00:00Z"


def test_an_interval_counts_from_when_it_was_first_seen_and_does_not_drift(project, deploy):
    scheduler = deploy(recurring(every=timedelta(minutes=5)))

    assert [visit(scheduler, seconds=s) for s in (0, 299, 330, 599, 600)] == [0, 0, 1, 0, 1]


@pytest.mark.parametrize("hours", [1, 100])
@pytest.mark.parametrize("is_restarted", [True, False])
def test_after_downtime_it_runs_once(project, deploy, hours, is_restarted):
    visit(scheduler := deploy(recurring("@hourly")))
    scheduler = Scheduler() if is_restarted else scheduler

    assert [visit(scheduler, hours=hours, minutes=m) for m in (0, 1, 49, 50)] == [1, 0, 0, 1]


def test_a_worker_that_is_a_few_seconds_late_misses_no_slot(project, deploy):
    visit(scheduler := deploy(recurring(every=1)))

    assert sum(visit(scheduler, seconds=3) for _ in range(5)) == 3


def test_a_removed_schedule_never_fires_and_owes_nothing_when_it_is_back(project, deploy):
    visit(deploy(recurring("@hourly")))

    assert visit(deploy(), hours=2) == 0 and listed() == []
    scheduler = deploy(recurring("@hourly"))
    assert [visit(scheduler, hours=5, minutes=m) for m in (0, 50)] == [0, 1]


def test_a_class_may_have_several_and_a_subclass_has_none_of_them(project, deploy):
    scheduler = deploy(recurring("@hourly", args=["a"]), recurring("@hourly", kwargs={"kind": "b"}))
    visit(scheduler), visit(scheduler, hours=1)

    Hand().work_off()

    assert ledger.read() == ["a", "b"] and not leftovers()


def test_one_schedules_error_stops_no_other_and_its_own_run_is_made_up(any_project, deploy, log):
    deploy(recurring("@hourly"), on=Cleanup)
    visit(scheduler := deploy(recurring("@hourly")))
    ledger.write("out of order", "faults")

    assert [visit(scheduler, minutes=m) for m in (50, 51)] == [1, 0]
    assert log.text.count("Could not enqueue the recurring job") == 1
    assert "RuntimeError: No <img" in jobs_command("schedules")
    assert MARKUP not in html(page := superuser().get(SCHEDULES)) and MARKUP in text(page)

    ledger.write("mended", "faults")
    assert visit(scheduler, minutes=52) == 1 and not any(each["error"] for each in listed())


def test_a_unique_job_is_not_piled_up(project, deploy):
    scheduler = deploy(recurring("@hourly"), on=Single)

    assert [visit(scheduler, hours=hours) for hours in range(3)] == [0, 1, 0]


def test_a_pause_leaves_out_runs_and_survives_deploys_that_change_the_time(any_project, deploy):
    visit(scheduler := deploy(recurring("@hourly")))
    assert listed("--pause", " report ")[0]["is_paused"]

    assert visit(scheduler, hours=1) == visit(deploy(recurring("@hourly")), hours=2) == 0
    scheduler = deploy(recurring("5 * * * *"))
    assert visit(scheduler, hours=3) == visit(scheduler, hours=4) == 0
    with freeze_time(START + timedelta(hours=9)):
        assert listed("--resume", "Report")[0]["next_at"] == "2022-01-01T10:05:00Z"
    assert [visit(scheduler, hours=hours) for hours in (9, 10)] == [0, 1]


def test_a_pause_follows_people_and_not_rollbacks(project, deploy):
    def is_paused_after_deploying(seconds):
        visit(deploy(recurring(every=seconds)))
        return listed()[0]["is_paused"]

    assert not (is_paused_after_deploying(60) or is_paused_after_deploying(120))
    listed("--pause", "Report")
    assert is_paused_after_deploying(60)
    listed("--resume", "Report")
    assert not (is_paused_after_deploying(120) or is_paused_after_deploying(180))


def test_a_schedule_that_is_added_beside_a_paused_one_is_resumed_by_itself(project, deploy):
    deploy(recurring("@daily"))
    listed("--pause", "Report")
    deploy(recurring("@daily"), recurring("@hourly"))

    listed("--resume", listed()[1]["id"])

    assert [each["is_paused"] for each in listed()] == [True, False]


def test_running_by_hand_says_why_it_enqueued_nothing(project, deploy):
    deploy(recurring("@daily"), on=Single), deploy(recurring("@daily"), on=Cleanup)
    ledger.write("out of order", "faults")
    listed("--run", "Single")

    with pytest.raises(CommandError, match="Nothing was enqueued. Its twin is waiting"):
        listed("--run", "Single")
    page = superuser().post(SCHEDULES, {"action": "run", "schedule": "Cleanup"}, follow=True)

    assert "Nothing was enqueued. RuntimeError: No" in text(page) and states() == {"queued": 1}
    assert [each["current_state"] for each in listed()] == [None, "queued"]


def test_a_callback_may_change_its_arguments_and_lose_its_connection(server_project, deploy):
    scheduler = deploy(recurring("@hourly", args=[[]]), on=Meddles)

    for hours in range(3):
        assert visit(scheduler, hours=hours) == min(hours, 1)
        if connections["other"].connection:
            connections["other"].connection.close()

    assert ScheduleRecord.objects.count() == 1 and listed()[0]["arguments"] == "[]"


def test_the_list_has_words_and_the_last_outcome_even_after_its_job_is_pruned(project, deploy):
    secret = {"token": "hunter2hunter2"}
    deploy(recurring("30 2 * * *", time_zone="Asia/Tokyo", args=["broken"], kwargs=secret))
    assert "one is queued" in jobs_command("schedules", "--run", "Report")
    Hand().work_off()
    JobRecord.objects.all().delete()

    for shown in (jobs_command("schedules"), text(superuser().get(SCHEDULES))):
        assert "At 02:30, every day" in shown and "Asia/Tokyo" in shown and "'broken'" in shown
        assert "failed" in shown.lower() and "hunter2" not in shown
    assert listed()[0]["next_at"].endswith("T17:30:00Z")


def test_a_name_that_fits_no_schedule_or_two_says_so(project, deploy):
    deploy(recurring("@hourly"), recurring("@daily"))

    with pytest.raises(CommandError, match="There is no schedule 'Reprot'. Did you mean 'Report'"):
        listed("--pause", "Reprot")
    with pytest.raises(CommandError, match="has several schedules. Give one's id"):
        listed("--pause", "Report")
    listed("--pause", listed()[1]["id"].upper())
    assert [each["is_paused"] for each in listed()] == [False, True]


def test_in_the_admin_two_clicks_give_one_run_and_acting_needs_the_permission(project, deploy):
    deploy(recurring("@daily"))
    client, [status] = superuser(), operations.schedules()
    form = {"schedule": status.record.pk, "seen": "0"}

    for action in ("run", "run", "pause"):
        page = client.post(SCHEDULES, {**form, "action": action}, follow=True)

    assert states() == {"queued": 1} and "Paused the schedule of Report" in text(page)
    viewer = logged_in("view_jobrecord")
    assert "Resume" not in text(viewer.get(SCHEDULES))
    assert viewer.post(SCHEDULES, {**form, "action": "resume"}).status_code == 403


def test_the_test_adapter_runs_no_schedule(project, deploy, adapter):
    scheduler = deploy(recurring("@hourly"))
    visit(scheduler), visit(scheduler, hours=1)

    assert adapter.enqueued == [] and not ScheduleRecord.objects.exists()


@pytest.mark.parametrize(
    "typed, clean, words",
    [
        (" @Daily ", "0 0 * * *", "At 00:00, every day"),
        ("@WEEKLY", "0 0 * * 0", "At 00:00, on Sunday"),
        ("@hourly", "0 * * * *", "Every hour"),
        ("@annually", "0 0 1 1 *", "At 00:00, on the 1st of the month, in January"),
        (
            "*/15\t9-17  * * Mon - FRI",
            "*/15 9-17 * * mon-fri",
            "Every 15 minutes, 09:00–17:45, on Monday to Friday",
        ),
        (
            "0 6, 18 * * saturday-Sunday",
            "0 6,18 * * sat-7",
            "At 06:00 and 18:00, on Saturday and Sunday",
        ),
        (
            "0 0 L * 5L",
            "0 0 l * 5l",
            "At 00:00, on the last Friday of the month and on the last day of the month",
        ),
        (
            "0 9 * March,DEC tue#2",
            "0 9 * mar,dec tue#2",
            "At 09:00, on the 2nd Tuesday of the month, in March and December",
        ),
        ("5,7 * * * *", "5,7 * * * *", "At minute 5 and 7 of each hour"),
        ("0 */3 * * *", "0 */3 * * *", "Every 3 hours, from 00:00"),
    ],
)
def test_an_expression_may_be_typed_loosely_and_is_put_in_words(typed, clean, words):
    timing = timing_of(typed)

    assert (timing.expression, in_words(timing)) == (clean, words)


@pytest.mark.parametrize(
    "zone", [" europe/BERLIN ", ZoneInfo("Europe/Berlin"), pytz.timezone("Europe/Berlin")]
)
def test_a_zone_may_be_typed_loosely(zone):
    assert timing_of("@daily", time_zone=zone).zone == "Europe/Berlin"


@pytest.mark.parametrize(
    "options, message",
    [
        ({"cron": "61 * * * *"}, "'61' for the minute. .* That takes 0 to 59"),
        ({"cron": "0 0 * * funday"}, "for the day of the week"),
        ({"cron": "0 0 30 2 *"}, "a day that none of its months has"),
        ({"cron": "0 0 0 * * *"}, "must have five fields.* For seconds give every="),
        ({"cron": "*/90 * * * *"}, "starts counting again after 60. For a longer interval"),
        ({"cron": "daily"}, "Did you mean '@daily'"),
        ({"cron": "@reboot"}, "is none of @yearly"),
        ({"cron": timedelta(hours=1)}, "Or give every="),
        ({"cron": "@daily", "time_zone": "Europe/Berlim"}, "Did you mean 'Europe/Berlin'"),
        ({"cron": "@daily", "time_zone": "../../etc"}, "is no time zone"),
        ({"cron": "@daily", "every": 60}, "either a cron expression"),
        ({"cron": "@daily", "args": "full"}, "args must be a list or a tuple"),
        ({"every": 0.1}, "a second or more"),
        ({"every": 60, "time_zone": "UTC"}, "takes no time_zone"),
        ({"cron": Report}, "needs parentheses"),
    ],
)
def test_a_bad_schedule_is_refused_as_the_class_is_defined(options, message):
    with pytest.raises(InvalidOption, match=message):
        recurring(**options)


def test_arguments_that_do_not_fit_are_refused_as_the_class_is_defined(deploy):
    with pytest.raises(InvalidArguments, match="too many positional arguments"):
        deploy(recurring("@daily", args=[1, 2]))


def test_five_workers_that_are_killed_in_turn_enqueue_each_slot_once(postgresql_project):
    postgresql_project.lose_workers_after(2)
    workers = [postgresql_project.python("-c", WORKER) for _ in range(5)]

    for slots in (2, 4, 6):
        wait_until(lambda: len(ledger.read()) >= slots)
        workers.pop(0).signal_group(signal.SIGKILL)
        workers.append(postgresql_project.python("-c", WORKER))
    wait_until(lambda: len(ledger.read()) >= 8)

    rows = JobRecord.objects.values_list("payload", flat=True)
    slots = sorted(datetime.fromisoformat(json.loads(p)["scheduled_at"][:-1]) for p in rows)
    assert {later - earlier for earlier, later in zip(slots, slots[1:])} == {timedelta(seconds=1)}


def test_a_burst_on_any_broker_runs_what_is_due_once_and_notes_its_outcome(broker_project):
    broker_project.python("-c", WORKER, "--burst").succeed()
    assert ledger.read() == []
    ScheduleRecord.objects.update(next_at=START)

    broker_project.python("-c", WORKER, "--burst").succeed()

    assert len(ledger.read()) == 1
    assert sorted(ScheduleRecord.objects.values_list("outcome", flat=True)) == ["", "finished"]
