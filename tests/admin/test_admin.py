import re

import pytest
from django.contrib.auth.models import Permission, User
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from django_activejob import perform_all_later
from django_activejob.models import JobRecord
from tests.sample.jobs import Echo, Noop, Note, Raise, RaiseTwice
from tests.sample.models import Order, Page
from tests.support import ledger
from tests.support.project import executed, record_of, rewrite_payload

LIST = "/admin/activejob/jobrecord/"
MARKUP = "<img src=x onerror=alert(1)>"


def logged_in(*codenames, **flags):
    user = User.objects.create(username=f"user {User.objects.count()}", is_staff=True, **flags)
    user.user_permissions.set(Permission.objects.filter(codename__in=codenames))
    client = Client()
    client.force_login(user)
    return client


def superuser():
    return logged_in(is_superuser=True)


def page_url(job):
    return f"{LIST}{record_of(job).pk}/change/"


def text(response):
    assert response.status_code == 200
    return response.content.decode()


def listed(client, **query):
    return [record.job_id for record in client.get(LIST, query).context["cl"].result_list]


def act(client, action, *jobs):
    selected = [record_of(job).pk for job in jobs]
    return client.post(LIST, {"action": action, "_selected_action": selected}, follow=True)


def test_each_state_has_its_list_in_a_useful_order(any_project):
    first, second, retrying = executed(Raise()), executed(Raise()), executed(RaiseTwice())
    late, soon = (Noop.set(wait=wait).perform_later() for wait in (200, 100))
    client = superuser()

    assert listed(client, state="failed") == [second.job_id, first.job_id]
    assert listed(client, state="retrying") == [retrying.job_id]
    assert listed(client, state="scheduled") == [soon.job_id, late.job_id]
    assert len(listed(client)) == 5
    tabs = {tab["label"]: tab["count"] for tab in client.get(LIST).context["tabs"]}
    assert [tabs[label] for label in ("All", "Failed", "Retrying", "Queued")] == [5, 2, 1, 0]


def test_filters_and_search_narrow_the_list(any_project):
    wanted = executed(Raise("Disk is Full").set(queue="Mail"))
    Noop.set(queue="mail").perform_later("disk")
    client = superuser()

    for query in [
        {"queue_name": "Mail"},
        {"job_class": Raise.job_name},
        {"error_class": "RuntimeError", "state": "Failed"},
        {"q": "full DISK"},
        {"q": "runtimeerror raise"},
        {"q": f" {wanted.job_id.upper().replace('-', '')} "},
        {"q": wanted.job_id[:8]},
    ]:
        assert listed(client, **query) == [wanted.job_id], query
    for query in [{"q": "😀%_"}, {"queue_name": "\0"}, {"state": "nonsense"}]:
        assert listed(client, **query) == [], query


def test_a_payload_cannot_be_probed_through_the_address(project):
    Noop.perform_later(password="hunter2")
    client = superuser()

    assert listed(client, q="hunter2") == []
    for lookup in ("payload__contains", "encoded_result__contains", "attempts__record__payload"):
        assert client.get(LIST, {lookup: "hunter2"}).status_code == 400


def test_the_list_takes_the_same_queries_for_any_number_of_jobs_and_reads_no_payload(project):
    client, counts = superuser(), []
    for _ in range(2):
        perform_all_later(Noop() for _ in range(20))
        with CaptureQueriesContext(connection) as queries:
            client.get(LIST)
        counts.append(len(queries))

    assert counts[0] == counts[1]
    assert not any("payload" in query["sql"] for query in queries)


def test_a_jobs_page_shows_arguments_each_traceback_and_the_next_retry(any_project):
    order, page = Order.objects.create(), Page.objects.create(path="a/b c_d")
    job = RaiseTwice.perform_later("boom", [order], page=page, token="hunter2")
    any_project.drain()
    client = superuser()

    html = text(client.get(page_url(job)))

    links = re.findall(r'<a href="([^"]+)">gid://', html)
    assert [client.get(link).context["original"] for link in links] == [order, page]
    assert "Next retry" in html and record_of(job).scheduled_at.isoformat() in html
    assert "hunter2" not in html

    client.post(page_url(job), {"action": "retry"})
    any_project.drain()
    assert text(client.get(page_url(job))).count("raise RuntimeError(message)") == 2


def test_a_record_links_only_where_the_link_would_lead_to_it(project):
    elsewhere = Noop.perform_later(Order.objects.using("other").create())
    here = Noop.perform_later(Order.objects.create())

    assert '">gid://' not in text(superuser().get(page_url(elsewhere)))
    assert '">gid://' not in text(logged_in("view_jobrecord").get(page_url(here)))


def test_the_page_opens_by_job_id_too_and_says_when_there_is_none(project):
    job, client = Noop.perform_later(), superuser()

    assert job.job_id in text(client.get(f"{LIST}{job.job_id}/change/"))
    for missing in ("999999", "nonsense", "9" * 32):
        assert "exist" in text(client.get(f"{LIST}{missing}/change/", follow=True))


def test_showing_and_retrying_load_nothing_from_the_payload(project):
    order = Order.objects.create()
    jobs = [executed(Raise("boom", order)), executed(Raise("boom", 1)), executed(Raise())]
    order.delete()
    rewrite_payload(jobs[1], "jobs.Raise", "jobs.Gone")
    JobRecord.objects.filter(job_id=jobs[2].job_id).update(payload="{broken")
    client = superuser()

    with CaptureQueriesContext(connection) as queries:
        assert all("boom" in text(client.get(page_url(job))) for job in jobs)
        assert "3 jobs were queued" in text(act(client, "retry", *jobs))

    assert not any("sample_order" in query["sql"] for query in queries)


def test_markup_stays_text(project):
    job = executed(Raise(MARKUP, {MARKUP: MARKUP}).set(queue=MARKUP, metadata={"a": MARKUP}))
    tracked, client = executed(Echo(MARKUP)), superuser()

    for url in (LIST, page_url(job), page_url(tracked)):
        html = text(client.get(url))
        assert MARKUP not in html and "&lt;img src=x" in html


def test_a_large_job_is_cut_to_size(project):
    job = Noop.perform_later(list(range(100_000)), "x" * 1_000_000, *range(1000))

    html = text(superuser().get(page_url(job)))

    assert len(html) < 60_000 and "more]" in html


@pytest.mark.parametrize("place", ["list", "page"])
def test_a_failed_job_is_retried_and_a_second_click_does_nothing(any_project, place):
    job, client = Raise.perform_later(), superuser()
    any_project.drain()
    url = LIST if place == "list" else page_url(job)
    seen = re.search(r'name="seen_up_to" value="(\d+)"', text(client.get(url)))[1]
    click = {"action": "retry", "seen_up_to": seen, "_selected_action": record_of(job).pk}

    assert "1 job was queued" in text(client.post(url, click, follow=True))
    assert "Nothing was changed" in text(client.post(url, click, follow=True))
    any_project.drain()
    assert "Nothing was changed" in text(client.post(url, click, follow=True))

    assert (record_of(job).state, ledger.read()) == ("failed", ["ran", "ran"])


def test_actions_change_only_the_jobs_that_they_apply_to(any_project):
    done = Note.perform_later("done")
    any_project.drain()
    scheduled, dropped = (Note.set(wait=600).perform_later(name) for name in ("early", "dropped"))
    client = superuser()

    assert "1 job was discarded" in text(act(client, "discard", dropped, done))
    assert "1 job was queued" in text(act(client, "retry", scheduled, done))
    any_project.drain()

    assert ledger.read() == ["done", "early"]
    assert record_of(dropped).state == "discarded"


def test_an_action_can_cover_all_that_match(project):
    perform_all_later(Noop().set(queue=queue) for queue in ["a"] * 1200 + ["b"])
    form = {"action": "discard", "select_across": 1, "index": 0, "_selected_action": [1]}

    superuser().post(f"{LIST}?queue_name=a", form)

    assert JobRecord.objects.filter(state="discarded").count() == 1200
    assert JobRecord.objects.get(state="queued").queue_name == "b"


def test_viewing_and_changing_are_separate_permissions(project):
    job = executed(Raise())
    nobody, viewer, operator = (
        logged_in(),
        logged_in("view_jobrecord"),
        logged_in("change_jobrecord"),
    )

    assert [nobody.get(url).status_code for url in (LIST, page_url(job))] == [403, 403]
    assert "Retry" not in text(viewer.get(page_url(job)))
    assert "Retry selected" not in text(viewer.get(LIST))
    assert viewer.post(page_url(job), {"action": "retry"}).status_code == 403
    act(viewer, "retry", job)
    assert record_of(job).state == "failed"

    assert "Retry now" in text(operator.get(page_url(job)))
    operator.post(page_url(job), {"action": "discard"})
    assert record_of(job).state == "discarded"


@pytest.mark.parametrize("path", ["add/", "{pk}/delete/"])
def test_nobody_adds_or_deletes_a_job(project, path):
    pk = record_of(Noop.perform_later()).pk

    assert superuser().post(LIST + path.format(pk=pk), {"post": "yes"}).status_code == 403


def test_a_change_needs_a_post_with_its_csrf_token(project):
    job, client = executed(Raise()), superuser()
    client.handler.enforce_csrf_checks = True

    client.get(page_url(job), {"action": "retry"})
    assert client.post(page_url(job), {"action": "retry"}).status_code == 403

    assert record_of(job).state == "failed"


def test_it_works_on_a_custom_site_without_use_tz_and_with_the_tables_elsewhere(project):
    project.configure(USE_TZ=False, ACTIVEJOB={"DATABASE": "other"})
    job, client = executed(Raise("boom", Order.objects.create())), superuser()
    url = page_url(job).replace("/admin/", "/custom/")

    assert url in text(client.get("/custom/activejob/jobrecord/"))
    assert 'href="/custom/sample/order/' in text(client.get(url))
    client.post(url, {"action": "retry"})
    assert record_of(job).state == "queued"


def test_jobs_run_without_the_admin_installed(project):
    Note.perform_later()

    project.drain(
        settings={"INSTALLED_APPS": ["django_activejob", "tests.sample"], "ROOT_URLCONF": None}
    )

    assert ledger.read() == ["ran"]
