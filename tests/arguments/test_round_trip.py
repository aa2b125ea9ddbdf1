"""What goes in comes out, equal and of the same type."""
import hashlib
import json
import uuid
from collections import Counter, OrderedDict, defaultdict
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest
from django.contrib.auth.models import User
from django.utils import timezone, translation
from django.utils.functional import SimpleLazyObject, lazy
from django.utils.safestring import SafeString, mark_safe
from freezegun import freeze_time
from hypothesis import given, settings

from django_activejob import ApplicationJob, ArgumentSerializer, perform_all_later
from django_activejob.arguments import serializer
from django_activejob.models import JobRecord
from tests.arguments.strategies import AWKWARD, AWKWARD_DICTS, arguments, fingerprint, keywords
from tests.sample import models, values
from tests.sample.jobs import Echo, Noop
from tests.support import ledger
from tests.support.interleaving import at_every_line
from tests.support.project import record_of


def delivered(job):
    return ApplicationJob.deserialize(json.dumps(job.serialize(), allow_nan=False))


def round_trip(value):
    return delivered(Echo(value)).args[0]


def digest(value):
    return hashlib.sha1(fingerprint(value).encode()).hexdigest()


class Fingerprint(Echo):
    def perform(self, value):
        ledger.write([self.job_id, digest(value)])
        return value


@settings(max_examples=200)
@given(arguments(), keywords)
def test_arguments_and_keywords_arrive_as_they_were_sent(value, kwargs):
    job = delivered(Noop(value, **kwargs))

    assert fingerprint([job.args, job.kwargs]) == fingerprint([(value,), kwargs])


def test_nested_arguments_survive_each_database_and_a_real_worker(any_project):
    sent = [*AWKWARD, *AWKWARD_DICTS]

    @settings(max_examples=100)
    @given(arguments(records=[models.Order.objects.create(), models.Ticket.objects.create()]))
    def collect(value):
        sent.append(value)

    collect()
    jobs = list(map(Fingerprint, sent))
    perform_all_later(jobs)
    any_project.drain()

    expected = {job.job_id: digest(value) for job, value in zip(jobs, sent)}
    assert dict(ledger.read()) == expected
    assert {row.job_id: digest(row.result) for row in JobRecord.objects.all()} == expected


def test_records_with_any_kind_of_key_or_manager_arrive(any_project):
    records = [
        models.Order.objects.create(),
        models.ProxyOrder.objects.create(),
        models.Ticket.objects.create(),
        models.SeasonTicket.objects.create(),
        models.Page.objects.create(path="a b/c+d?e=%2F&é#"),
        models.Page.objects.create(path=""),
        models.Holiday.objects.create(day=date(2022, 12, 25)),
        models.Shift.objects.create(length=timedelta(days=1, hours=8)),
        models.Price.objects.create(amount=Decimal("19.90")),
        models.Article.objects.create(is_published=False),
    ]
    job = Echo.perform_later(records)

    any_project.drain()

    arrived = record_of(job).result
    assert arrived == records
    assert list(map(type, arrived)) == list(map(type, records))


def test_a_key_that_was_assigned_as_text_is_found(project):
    ticket = models.Ticket.objects.create(id=uuid.uuid4().hex.upper())

    assert round_trip(ticket) == models.Ticket.objects.get()


@pytest.mark.parametrize(
    "value, expected",
    [
        (mark_safe("<b>"), "<b>"),
        (OrderedDict(b=1, a=2), {"b": 1, "a": 2}),
        (defaultdict(list, a=[1]), {"a": [1]}),
        (Counter("aab"), {"a": 2, "b": 1}),
        ({mark_safe("key"): 1}, {"key": 1}),
        (SimpleLazyObject(lambda: [1]), [1]),
        ([lazy(mark_safe, SafeString)("<b>"), lazy(int, int)("7")], ["<b>", 7]),
    ],
)
def test_stand_ins_arrive_as_what_they_stand_for(value, expected):
    assert fingerprint(round_trip(value)) == fingerprint(expected)


def test_dates_that_a_frozen_clock_made_travel():
    with freeze_time("2022-06-01 12:00"):
        job = Echo([timezone.now(), timezone.now().date()])

    noon = datetime(2022, 6, 1, 12, tzinfo=timezone.utc)
    assert delivered(job).args == ([noon, date(2022, 6, 1)],)


def test_a_worker_finds_a_named_serializer_in_a_module_it_has_not_imported(project):
    job = Noop.perform_later(values.Money(1, "EUR"))

    project.drain()

    assert record_of(job).state == "finished"


def test_a_lazy_string_is_translated_when_it_is_enqueued():
    with translation.override("de"):
        job = delivered(Echo(translation.gettext_lazy("Yes")))

    assert fingerprint(job.args) == fingerprint(("Ja",))


def test_request_user_arrives_as_the_user(project):
    user = User.objects.create(username="ada")

    arrived = round_trip(SimpleLazyObject(lambda: user))

    assert (type(arrived), arrived) == (User, user)


def test_a_dataclass_keeps_its_state_without_running_post_init_again():
    assert vars(round_trip(values.Doubled(2))) == {"number": 4, "half": 2}


def test_a_job_argument_keeps_its_options():
    job = Noop(1, two=2).set(queue="slow", priority=3, wait=60, metadata={"a": 1})

    arrived = round_trip(job)

    assert arrived == job
    assert (arrived.args, arrived.kwargs) == ((1,), {"two": 2})
    assert (arrived.queue_name, arrived.priority, arrived.metadata) == ("slow", 3, {"a": 1})


def test_a_job_that_was_passed_to_two_jobs_can_be_enqueued_by_both(project):
    follow_up = Noop().set(wait=60)

    round_trip(follow_up).enqueue()
    round_trip(follow_up).enqueue()

    assert list(JobRecord.objects.values_list("state", flat=True)) == ["scheduled"] * 2


def test_a_serializer_may_return_any_argument_and_covers_subclasses():
    class Shape:
        def __init__(self, sides):
            self.sides = sides

    class Square(Shape):
        pass

    class ShapeSerializer(ArgumentSerializer):
        type = Shape

        def serialize(self, value):
            return (value.sides,)

        def deserialize(self, data):
            return Shape(data)

    assert round_trip(Square(4)).sides == (4,)


def test_a_value_travels_while_another_thread_defines_serializers():
    defined = []

    def define_one():
        if len(defined) < 20:
            attributes = {"type": type("Late", (), {}), "name": f"Late{len(defined)}"}
            defined.append(type("LateSerializer", (ArgumentSerializer,), attributes))

    with at_every_line(serializer, define_one):
        serializer.serializer_for.cache_clear()
        assert round_trip(Decimal("1.5")) == Decimal("1.5")

    assert len(defined) == 20


def test_changing_an_argument_after_the_call_does_not_change_the_job(adapter):
    numbers = [1]

    Echo.perform_later(numbers)
    numbers.append(2)

    assert adapter.enqueued[0].args == ([1],)
