"""``RelatedJobsMixin`` and ``enqueue_action``."""
import pytest
from django.contrib.admin import ModelAdmin
from django.contrib.admin.models import LogEntry

from django_activejob import ApplicationJob, InvalidOption
from django_activejob.admin import RelatedJobsMixin, enqueue_action
from django_activejob.models import JobRecord
from tests.sample.jobs import Echo, Noop, Raise, RaiseTwice
from tests.sample.models import Order, Page
from tests.support.admin import confirm, html, logged_in, page_url, superuser, text
from tests.support.project import executed, states

ORDERS = "/admin/sample/order/"


def test_a_records_page_lists_its_unfinished_and_failed_jobs(any_project):
    order, other = Order.objects.create(), Order.objects.create()
    shown = [
        executed(Raise("", order)),
        executed(RaiseTwice("", [order])),
        Noop.perform_later(order),
    ]
    namesake = Order.objects.using("other").create(pk=order.pk)
    others = [executed(Echo(order)), Noop.perform_later(other), Noop.perform_later(namesake)]
    client = superuser()

    for model in ("order", "proxyorder"):
        page = html(client.get(f"/admin/sample/{model}/{order.pk}/change/"))
        assert [job for job in shown + others if page_url(job) in page] == shown
    assert "failed jobs" not in text(client.get(f"{ORDERS}add/"))
    assert "failed jobs" not in text(logged_in("change_order").get(f"{ORDERS}{order.pk}/change/"))


def test_the_action_asks_and_then_enqueues_a_job_for_each_record(any_project):
    Order.objects.bulk_create(Order(name=name) for name in ["a"] * 1100 + ["b"])
    client = logged_in("change_order")
    bars = {"action": ["enqueue_rename", "delete_selected"], "index": 0}
    fields = {**bars, "select_across": 1, "_selected_action": 1}
    assert "Enqueue Rename for selected orders" in text(client.get(ORDERS))

    question = client.post(f"{ORDERS}?name=a", fields)
    assert "Enqueue 1,100 Rename jobs?" in text(question) and states() == {}

    assert "Enqueued 1,100 Rename jobs." in text(confirm(client, question))
    assert "You have done that already" in text(confirm(client, question))
    assert states() == {"queued": 1100} and LogEntry.objects.count() == 1100
    assert ApplicationJob.deserialize(JobRecord.objects.first().payload).args[0].name == "a"


def test_one_record_needs_no_question_but_the_permission_and_a_job_that_takes_it(project):
    order = Order.objects.create()

    def choose(client, action):
        fields = {"action": action, "index": 0, "_selected_action": order.pk}
        return text(client.post(ORDERS, fields, follow=True))

    choose(logged_in("view_order"), "enqueue_rename")
    assert "Nothing was enqueued. tests.sample.jobs.Increments: too many" in choose(
        superuser(), "enqueue_increments"
    )
    assert "Enqueued 1 Rename job." in choose(superuser(), "enqueue_rename_rename_later")
    assert states() == {"scheduled": 1}
    assert "Enqueued tests.sample.jobs.Rename." in text(
        superuser().get(f"{ORDERS}{order.pk}/history/")
    )


def test_the_action_is_made_only_from_a_job_class():
    with pytest.raises(InvalidOption, match="takes a job class"):
        enqueue_action(Noop())


def test_the_mixin_refuses_a_place_where_it_would_do_nothing():
    with pytest.raises(TypeError, match="before ModelAdmin"):
        type("OrderAdmin", (ModelAdmin, RelatedJobsMixin), {})


def test_a_form_with_errors_shows_the_jobs_of_the_record_as_it_is_stored(project):
    own, others = (Noop.perform_later(Page.objects.create(path=path)) for path in "ab")

    page = html(superuser().post("/admin/sample/page/a/change/", {"path": "b", "title": ""}))

    assert page_url(own) in page and page_url(others) not in page
