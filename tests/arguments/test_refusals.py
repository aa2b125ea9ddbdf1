"""What cannot travel is refused in the caller, by name and with the fix."""
import enum
import io
from collections import deque

import pytest
from django.contrib.auth.models import AnonymousUser
from django.db.models import FileField
from django.db.models.fields.files import FieldFile
from django.http import HttpRequest, QueryDict

from django_activejob import ApplicationJob, ArgumentSerializer, SerializationError
from tests.sample.jobs import Echo, Noop
from tests.sample.models import Order, Ticket
from tests.support.project import record_of


class Text(str):
    pass


def nested(levels):
    value = 1
    for level in range(levels):
        value = [{"a": value}, (value,), {1: value}, [value]][level % 4]
    return value


@pytest.mark.parametrize(
    "make, reason",
    [
        (Order, "unsaved sample.Order. Save it first"),
        (Ticket, "unsaved sample.Ticket. Save it first"),
        (Order.objects.all, "QuerySet.*Pass list"),
        (lambda: QueryDict("a=1&a=2"), r"QueryDict.*value\.dict\(\)"),
        (AnonymousUser, "AnonymousUser.*Pass None"),
        (io.BytesIO, "BytesIO.*Save the file"),
        (lambda: FieldFile(None, FileField(), "gone.txt"), "FieldFile.*Save the file"),
        (HttpRequest, "HttpRequest.*such as request.user"),
        (lambda: Echo, "only models can.*stands for Echo"),
        (object, "type object.*ArgumentSerializer"),
        (deque, "deque.*Convert it to a list"),
        (lambda: Text("a"), "Text.*ArgumentSerializer"),
        (lambda: print, "builtin_function.*plain values"),
        (lambda: enum.Enum("Local", "A").A, "Local, which a worker cannot import.*top level"),
        (lambda: Echo(), "is a job that could not be enqueued.*missing a required argument"),
    ],
)
def test_an_unsupported_value_names_the_job_the_argument_and_the_fix(adapter, make, reason):
    with pytest.raises(SerializationError, match=f"jobs.Echo: argument value .*{reason}"):
        Echo.perform_later(make())

    assert adapter.enqueued == []


def test_the_error_points_into_a_nested_argument(adapter):
    with pytest.raises(SerializationError, match=r"argument rows\[1\]\['order'\] is an unsaved"):
        Noop.perform_later(rows=[1, {"order": Order()}])


def test_metadata_is_checked_like_an_argument(adapter):
    with pytest.raises(SerializationError, match=r"metadata\['span'\] is of type object"):
        Noop.set(metadata={"span": object()}).perform_later()


def test_a_deleted_instance_is_refused(project):
    order = Order.objects.create()
    order.delete()

    with pytest.raises(SerializationError, match="no primary key"):
        Echo.perform_later(order)


def test_an_error_in_a_serializer_is_the_cause(adapter):
    class Broken:
        pass

    class BrokenSerializer(ArgumentSerializer):
        type = Broken

        def serialize(self, value):
            return 1 / 0

    with pytest.raises(SerializationError, match="BrokenSerializer.serialize") as caught:
        Echo.perform_later(Broken())

    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_a_hundred_levels_travel_and_one_more_does_not():
    assert ApplicationJob.deserialize(Echo(nested(100)).serialize()).args == (nested(100),)
    with pytest.raises(SerializationError, match="more than 100 levels"):
        Echo(nested(101)).serialize()


def test_a_value_that_contains_itself_is_refused():
    circle = []
    circle += [circle, circle]

    with pytest.raises(SerializationError, match="contains itself"):
        Echo(circle).serialize()


@pytest.mark.parametrize(
    "make",
    [
        lambda: ["x" * 5_000_001],
        lambda: [b"x" * 4_000_000],
        lambda: ["é" * 1_000_000],
        lambda: ["x" * 3_000_000, "x" * 3_000_000],
        lambda: [[[["x" * 100] * 1000] * 1000] * 1000],
        lambda: [[1 / 3] * 300_000],
    ],
)
def test_a_job_over_five_megabytes_is_refused(make):
    with pytest.raises(SerializationError, match="limit of 5,000,000 bytes. Store the data"):
        Noop(*make()).serialize()


def test_the_largest_job_fits_each_database(any_project):
    quotes = "'" * 4_999_000
    job = Echo.perform_later(quotes)

    any_project.drain()

    assert record_of(job).result == quotes
