import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from django_activejob import ApplicationJob, RecordNotFound, SerializationError, UnreadableJob
from django_activejob.global_id import locate, to_global_id
from tests.sample.jobs import Noop, Rename
from tests.sample.models import Order, Page, Ticket


def test_the_uri_names_the_model_and_the_escaped_key(project):
    page = Page.objects.create(path="a b/é")

    assert to_global_id(page) == "gid://django/sample.Page/a+b%2F%C3%A9"
    assert locate(to_global_id(page)) == page


def test_an_unsaved_instance_has_no_uri():
    with pytest.raises(SerializationError, match="Save it first"):
        to_global_id(Order())


def test_a_deleted_record_is_not_found_and_the_cause_is_attached(project):
    with pytest.raises(RecordNotFound, match="sample.Order/404") as caught:
        locate("gid://django/sample.Order/404")

    assert isinstance(caught.value.__cause__, Order.DoesNotExist)


@pytest.mark.parametrize(
    "uri, reason",
    [
        ("sample.Order/1", "not of the form"),
        ("gid://billing/sample.Order/1", "another application.*GLOBAL_ID_APP"),
        ("gid://django/sample.Nothing/1", "no model 'sample.Nothing'"),
        ("gid://django/sample.Order/1?db=gone", "not in DATABASES"),
        ("gid://django/sample.Order/abc", "does not fit"),
    ],
)
def test_a_uri_that_this_project_cannot_read_says_why(uri, reason):
    with pytest.raises(UnreadableJob, match=reason):
        locate(uri)


def test_the_app_and_model_names_can_be_those_of_a_rails_app(project):
    order = Order.objects.create()
    written_before = to_global_id(order)
    project.configure(
        ACTIVEJOB={"GLOBAL_ID_APP": "shop", "GLOBAL_ID_MODELS": {"Shop::Order": "sample.Order"}}
    )

    assert to_global_id(order) == f"gid://shop/Shop::Order/{order.pk}"
    assert locate(f"gid://SHOP/Shop::Order/{order.pk}") == locate(written_before) == order


def test_a_record_from_a_second_database_is_loaded_from_it(any_project):
    here = Order.objects.create(pk=7, name="default")
    there = Order.objects.using("other").create(pk=7, name="other")
    Rename.perform_later(there)

    any_project.drain()

    here.refresh_from_db()
    there.refresh_from_db()
    assert to_global_id(there) == "gid://django/sample.Order/7?db=other"
    assert (here.name, there.name) == ("default", "renamed")


def test_neither_records_nor_jobs_are_read_from_a_replica(project):
    project.configure(DATABASE_ROUTERS=["tests.sample.routers.ReadsFromALaggingReplica"])
    Rename.perform_later(Order.objects.create())

    project.drain()

    assert Order.objects.using("default").get().name == "renamed"


def test_many_instances_cost_one_query_a_model_on_first_use(project):
    Order.objects.bulk_create(Order() for _ in range(1500))
    orders, ticket = list(Order.objects.all()), Ticket.objects.create()
    data = Noop(orders[:1000], ticket, more={"orders": set(orders[1000:])}).serialize()

    with CaptureQueriesContext(connection) as queries:
        job = ApplicationJob.deserialize(data)
        assert len(queries) == 0
        assert job.args == (orders[:1000], ticket)
        assert job.kwargs == {"more": {"orders": set(orders[1000:])}}

    assert len(queries) == 2
