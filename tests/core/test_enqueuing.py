import asyncio
import threading
import uuid
from datetime import date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from asgiref.sync import async_to_sync
from django.core.exceptions import SynchronousOnlyOperation
from django.utils import timezone as django_timezone

from django_activejob import (
    ActiveJobError,
    ApplicationJob,
    EnqueueError,
    InvalidOption,
    SerializationError,
    around_enqueue,
    discard_on,
    perform_all_later,
)
from django_activejob.models import JobRecord
from tests.sample.jobs import Echo, Noop, Note
from tests.sample.values import Size


class ByCountry(Noop):
    def queue_name(self):
        return f"mail_{self.kwargs['country']}"

    @property
    def priority(self):
        return len(self.args)


class Enclosed(Noop):
    around = around_enqueue(lambda self: (yield))


class Urgent(Noop):
    queue_name = "urgent"
    priority = -5


def test_perform_later_returns_the_job(project):
    job = Noop.perform_later(1, cls=2, self=3)

    assert isinstance(job, Noop)
    assert uuid.UUID(job.job_id).version == 4
    assert job.provider_job_id == JobRecord.objects.get().job_id == job.job_id
    assert (job.args, job.kwargs) == ((1,), {"cls": 2, "self": 3})
    assert (job.queue_name, job.priority, job.executions, job.scheduled_at) == (
        "default",
        0,
        0,
        None,
    )


def test_queue_and_priority_are_inherited_and_may_be_computed(adapter):
    class Child(Urgent):
        pass

    jobs = [Child.perform_later(), ByCountry.perform_later(1, 2, country="fr")]

    assert [(job.queue_name, job.priority) for job in jobs] == [("urgent", -5), ("mail_fr", 2)]


def test_set_chains_with_the_later_value_winning_and_changes_nothing_else(adapter):
    first = Urgent.set(queue="a", wait_until=django_timezone.now(), metadata={"x": 1, "y": 1})

    job = first.set(priority=0, wait=10, queue=None, metadata={"y": 2}).perform_later()

    assert (job.queue_name, job.priority, job.metadata) == ("a", 0, {"x": 1, "y": 2})
    assert job.scheduled_at - job.enqueued_at == timedelta(seconds=10)
    assert first.perform_later().priority == -5
    assert (Urgent.perform_later().queue_name, Urgent.perform_later().metadata) == ("urgent", {})


def test_wait_until_beats_wait_in_one_call_and_is_given_in_utc(adapter):
    noon = datetime(2040, 1, 1, 12, tzinfo=ZoneInfo("Asia/Tokyo"))

    job = Noop.set(wait_until=noon, wait=1).perform_later()

    assert job.scheduled_at.isoformat() == "2040-01-01T03:00:00+00:00"


def test_a_naive_wait_until_is_read_in_the_current_time_zone(adapter):
    with django_timezone.override("America/New_York"):
        job = Noop.set(wait_until=datetime(2030, 7, 1, 12)).perform_later()

    assert job.scheduled_at == datetime(2030, 7, 1, 16, tzinfo=timezone.utc)


@pytest.mark.parametrize("queue, name", [("  mail ", "mail"), (Size.SMALL, "s"), ("郵便", "郵便")])
def test_a_queue_name_is_tidied(adapter, queue, name):
    stored = Noop.set(queue=queue).perform_later().queue_name

    assert (type(stored), stored) == (str, name)


def test_the_prefix_is_added_once_to_every_queue(adapter, settings):
    settings.ACTIVEJOB = {"QUEUE_NAME_PREFIX": "staging"}

    first = Noop.perform_later()
    again = Noop.set(queue=first.queue_name).perform_later()
    longest = Noop.set(queue="q" * 100).perform_later()

    assert first.queue_name == again.queue_name == "staging_default"
    assert longest.queue_name == "staging_" + "q" * 100


@pytest.mark.parametrize(
    "options, message",
    [
        ({"wiat": 1}, "no option 'wiat'. Did you mean 'wait'"),
        ({"countdown": 1}, "Did you mean 'wait'"),
        ({"eta": 1}, "Did you mean 'wait_until'"),
        ({"wait": "10"}, "wait must be a number of seconds or a timedelta, not '10'"),
        ({"wait": True}, "not True"),
        ({"wait": float("nan")}, "finite.*not nan"),
        ({"wait": float("inf")}, "finite.*not inf"),
        ({"wait": 10**5000}, "under 1,000 years"),
        ({"wait": datetime(2030, 1, 1)}, "Use wait_until"),
        ({"wait_until": 60}, "must be a datetime, not 60.*use wait"),
        ({"wait_until": date(2030, 1, 1)}, "must be a datetime"),
        ({"wait_until": datetime.max}, "years 2 to 9998"),
        ({"wait_until": datetime(2030, 10, 27, 2, 30)}, "ambiguous.*Europe/Berlin"),
        ({"wait_until": datetime(2030, 3, 31, 2, 30)}, "does not exist.*Europe/Berlin"),
        ({"queue": " "}, "queue must not be empty"),
        ({"queue": "q" * 101}, "has 101 characters. Shorten it to 100"),
        ({"queue": "a,b"}, "'a,b' has a comma"),
        ({"queue": "a\nb"}, "control character"),
        ({"queue": 5}, "must be a string"),
        ({"priority": "7"}, "whole number.*not '7'"),
        ({"priority": 1.5}, "not 1.5"),
        ({"priority": 2**31}, "to 2147483647, not 2147483648"),
        ({"metadata": [1]}, "metadata must be a dict"),
    ],
)
def test_a_bad_option_names_the_job_the_value_and_the_fix(options, message):
    with pytest.raises(InvalidOption, match=f"jobs.Noop.*{message}"):
        Noop.set(**options)


def test_a_bad_queue_name_on_the_class_is_refused_with_nothing_enqueued(adapter):
    class Nameless(Noop):
        queue_name = ""

    with pytest.raises(InvalidOption, match="Nameless: queue_name must not be empty"):
        Nameless.perform_later()

    assert adapter.enqueued == []


@pytest.mark.parametrize(
    "args, kwargs, message",
    [
        ((), {}, r"missing a required argument: 'value'. Pass what perform\(value\) takes"),
        ((1, 2), {}, "too many positional arguments"),
        ((), {"valeu": 1}, "unexpected keyword 'valeu'. Did you mean 'value'"),
        ((1,), {"value": 1}, "multiple values"),
    ],
)
def test_arguments_must_fit_perform(adapter, args, kwargs, message):
    with pytest.raises(TypeError, match=f"jobs.Echo: .*{message}"):
        Echo.perform_later(*args, **kwargs)

    assert adapter.enqueued == []


@pytest.mark.parametrize("name", ["perform_async", "delay", "apply_async"])
@pytest.mark.parametrize("owner", [Noop, Noop(), Noop.set(wait=1)])
def test_other_libraries_names_point_to_perform_later(owner, name):
    with pytest.raises(AttributeError, match=f"no {name}.*perform_later"):
        getattr(owner, name)


@pytest.mark.parametrize(
    "body, message",
    [
        ({}, "has no perform method"),
        ({"perform": lambda self: (yield)}, "yields, so it would never run"),
        ({"perform": lambda: None}, "needs self"),
        ({"perform": Noop.perform, "serialize": lambda self, order: 1}, "Rename it"),
        ({"perform": Noop.perform, "__init__": lambda *args: None}, "must call super"),
        ({"perform": Noop.perform, "queue_as": "low"}, "no effect. Name it queue_name"),
        ({"perform": Noop.perform, "queue": "low"}, "no effect. Name it queue_name"),
    ],
)
def test_a_class_that_cannot_run_is_refused(adapter, body, message):
    with pytest.raises(EnqueueError, match=message):
        type("Broken", (ApplicationJob,), body).perform_later()


def test_a_class_that_a_worker_could_not_build_is_refused(adapter):
    class Needy(Echo):
        def __init__(self, value):
            super().__init__(value)

    with pytest.raises(EnqueueError, match="__init__ gets the arguments"):
        Needy.perform_later(1)


def test_an_instance_is_enqueued_once_and_may_try_again_after_an_error(adapter):
    job = Echo([object()])
    with pytest.raises(SerializationError):
        job.enqueue()
    job.args[0].clear()

    assert job.enqueue(queue="slow") is job
    with pytest.raises(EnqueueError, match="enqueued already"):
        job.enqueue()
    assert [each.queue_name for each in adapter.enqueued] == ["slow"]


def test_perform_later_on_an_instance_keeps_its_arguments_and_options(adapter):
    job = Noop(5).set(wait=60)

    with pytest.raises(TypeError, match="has its arguments already"):
        job.perform_later(6)

    assert job.perform_later() is job
    assert [(each.args, bool(each.scheduled_at)) for each in adapter.enqueued] == [((5,), True)]


def test_a_running_job_enqueues_another_of_its_class_through_self(adapter):
    class CountsDown(ApplicationJob):
        def perform(self, number):
            self.set(queue="later").perform_later(number - 1)
            self.perform_later(number - 2)
            return self.queue_name

    assert CountsDown.perform_now(3) == "default"
    enqueued = [(job.args, job.queue_name) for job in adapter.enqueued]
    assert enqueued == [((2,), "later"), ((1,), "default")]


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: Noop.set(10), "only named options"),
        (lambda: Noop().set({"wait": 1}), "only named options"),
        (lambda: Noop.enqueue(5), "call perform_later"),
    ],
)
def test_a_misplaced_argument_is_explained(call, message):
    with pytest.raises(ActiveJobError, match=message):
        call()


def test_an_async_job_is_not_run_or_dropped_inside_an_event_loop(inline):
    @discard_on(Exception)
    class Awaits(ApplicationJob):
        async def perform(self):
            pass

    async def view(call):
        call()

    for call, fix in [(Awaits.perform_now, "sync_to_async"), (Awaits.perform_later, "aperform")]:
        with pytest.raises(EnqueueError, match=fix):
            asyncio.run(view(call))


def test_async_code_enqueues_with_aperform_later(project):
    async def view():
        await Noop.aperform_later(1)
        return await Noop.set(queue="slow").aperform_later(2)

    assert async_to_sync(view)().args == (2,)
    assert sorted(JobRecord.objects.values_list("queue_name", flat=True)) == ["default", "slow"]


def test_perform_later_in_async_code_points_to_aperform_later(project):
    async def view():
        Noop.perform_later()

    with pytest.raises(SynchronousOnlyOperation, match="aperform_later"):
        asyncio.run(view())


def test_perform_all_later_takes_a_list_a_generator_or_jobs(adapter):
    counts = [
        perform_all_later([Noop(1), Note("a").set(wait=5)]),
        perform_all_later(Noop(n) for n in range(2500)),
        perform_all_later(Noop(), Noop()),
        perform_all_later(Noop()),
        perform_all_later([]),
    ]

    assert counts == [2, 2500, 2, 1, 0]
    assert len(adapter.enqueued) == 2505
    assert [job.scheduled_at is not None for job in adapter.enqueued[:2]] == [False, True]


@pytest.mark.parametrize("job_class", [Noop, Enclosed])
def test_one_bad_job_in_a_list_enqueues_none(project, job_class):
    with pytest.raises(SerializationError):
        perform_all_later([*map(job_class, range(1500)), job_class(threading.Lock())])

    assert not JobRecord.objects.exists()


@pytest.mark.parametrize(
    "jobs, message", [([Noop], "got a class"), ([None], "NoneType"), ([Noop()] * 2, "twice")]
)
def test_perform_all_later_refuses_what_is_no_new_job(adapter, jobs, message):
    with pytest.raises(EnqueueError, match=message):
        perform_all_later(jobs)


def test_each_job_gets_a_random_uuid_of_its_own():
    ids = {Noop().job_id for _ in range(1000)}

    assert {str(uuid.UUID(each, version=4)) for each in ids} == ids and len(ids) == 1000
