"""The lists of jobs, their filters and the search."""
from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from django_activejob import perform_all_later, retry_on
from django_activejob.models import JobRecord
from tests.sample.jobs import Noop, Raise, RaiseTwice
from tests.sample.models import Order, Page, ProxyOrder
from tests.support.admin import LIST, SUMMARIES, listed, superuser, text
from tests.support.project import executed, rewrite_payload


@retry_on(RuntimeError, wait=3600, attempts=None)
class RaiseForEver(Raise):
    pass


class Discreet(Noop):
    log_arguments = False


def test_each_state_has_its_list_in_a_useful_order(any_project):
    first, second, retrying = executed(Raise()), executed(Raise()), executed(RaiseTwice())
    late, soon = (Noop.set(wait=wait).perform_later() for wait in (200, 100))
    client = superuser()

    assert listed(client, state="failed") == [second.job_id, first.job_id]
    assert listed(client, state="retrying") == [retrying.job_id]
    assert listed(client, state="scheduled") == [soon.job_id, late.job_id]
    assert len(listed(client)) == 5
    assert "All 5 Failed 2 Retrying 1 Scheduled 2 Queued 0" in text(client.get(LIST))


def test_the_retries_say_which_attempt_it_was_and_when_the_next_is(project):
    executed(RaiseTwice()), executed(RaiseForEver())

    page = text(superuser().get(LIST, {"state": "retrying"}))

    assert "attempt 1 of 2 in 59 minutes" in page and "attempt 1, no limit in" in page


def test_filters_and_search_narrow_the_list(any_project):
    wanted = executed(Raise("Disk is Full").set(queue="Mail"))
    other = Noop.set(queue="mail").perform_later("disk")
    JobRecord.objects.filter(state="queued").update(
        scheduled_at=timezone.now() - timedelta(hours=2)
    )
    client = superuser()

    for query in [
        {"queue_name": "Mail"},
        {"job_class": Raise.job_name},
        {"error_class": "RuntimeError", "state": " Failed"},
        {"within": "hour"},
        {"q": "full DISK"},
        {"q": "runtimeerror raise"},
        {"q": f" {wanted.job_id.upper().replace('-', '')} "},
        {"q": wanted.job_id[:8]},
        {"q": f"'{wanted.job_id}'."},
        {"q": 'RuntimeError: "Disk is Full"'},
    ]:
        assert listed(client, **query) == [wanted.job_id], query
    assert listed(client, state="queued", queue_name="mail", within="day") == [other.job_id]
    for query in [{"q": "😀%_"}, {"q": wanted.job_id, "state": "queued"}, {"queue_name": "none"}]:
        assert listed(client, **query) == [], query


def test_a_filter_that_cannot_be_used_is_explained(project):
    Noop.perform_later()
    client = superuser()

    for query, reason in [
        ({"state": "faild"}, "faild is not one of"),
        ({"queue_name": "\0"}, "Null characters"),
        ({"q": "x" * 501}, "at most 500 characters"),
    ]:
        assert reason in text(client.get(LIST, query)) and listed(client, **query) == []
    assert len(listed(client, p="nonsense")) == 1


def test_a_long_list_has_pages(project):
    perform_all_later(jobs := [Noop() for _ in range(120)])
    client = superuser()

    pages = [listed(client, state="queued", p=number) for number in (1, 2, 3)]

    assert sum(pages, []) == [job.job_id for job in jobs]


def test_search_finds_the_jobs_that_have_a_record_as_an_argument(any_project):
    order, _ = Order.objects.create(pk=4), Page.objects.create(path="a/b c")
    proxy, longer = ProxyOrder.objects.get(), Order.objects.create(pk=42)
    jobs = [Noop.perform_later(order), Noop.perform_later(deep={"in": [proxy]})]
    Noop.perform_later(longer, "gid://django/sample.Order/4")
    Noop.set(metadata={"order": order}).perform_later()
    with_a_page = Noop.perform_later(Page.objects.get())
    order.delete()
    client = superuser()

    for typed in ("sample.Order 4", " SAMPLE.order #04 ", "gid://django/sample.Order/4"):
        assert listed(client, q=typed) == [job.job_id for job in reversed(jobs)], typed
    assert listed(client, q="sample.Page a/b c") == [with_a_page.job_id]
    assert listed(client, q="sample.Order four") == []


def test_search_cannot_be_used_to_guess_what_is_masked(project):
    key = Page.objects.create(path="hunter2")
    Noop.perform_later(password="hunter2", token=key, nested={"api_key": [key]})
    Noop.perform_later([("Authorization", key)])
    Discreet.perform_later(key)
    rewrite_payload(Noop.perform_later(key), "jobs.Noop", "jobs.Gone")
    executed(Raise("It refused hunter2.", password="hunter2"))
    client = superuser()

    for typed in ("hunter2", "hunter", "sample.Page hunter2"):
        assert listed(client, q=typed) == []
    assert len(listed(client, payload__contains="wrong")) == 5
    assert "None was found" in text(client.get("/admin/sample/page/hunter2/change/"))


def test_each_page_takes_the_same_queries_for_any_number_of_jobs_and_reads_no_payload(project):
    client, counts = superuser(), []
    client.get(SUMMARIES[-1])  # It caches a content type.
    for number in (1, 8):
        for n in range(number):
            executed(RaiseTwice()), executed(Raise()), Noop.set(queue=f"q{n}").perform_later()
            JobRecord.objects.filter(error_class="RuntimeError").update(error_class=f"Error{n}")
        with CaptureQueriesContext(connection) as queries:
            for url in (LIST, f"{LIST}?state=failed&q=boom", *SUMMARIES):
                client.get(url)
        counts.append(len(queries))

    assert counts[0] == counts[1]
    assert not any("payload" in query["sql"] for query in queries)
