"""One job's page."""
import json
import re
from html import unescape

from django.db import connection
from django.test.utils import CaptureQueriesContext

from django_activejob import ApplicationJob
from django_activejob.models import JobRecord
from django_activejob.processes import process_name
from tests.sample.jobs import Echo, Noop, Raise, RaiseTwice
from tests.sample.models import Order, Page
from tests.support import ledger
from tests.support.admin import LIST, act, html, logged_in, page_url, superuser, text
from tests.support.project import executed, jobs_command, record_of, rewrite_payload


class FailsInALibrary(ApplicationJob):
    def perform(self):
        try:
            json.loads("{")
        except ValueError as error:
            raise RuntimeError("unreadable") from error


class Delegates(Echo):
    def perform(self):
        return Noop.perform_later().job_id


def test_it_shows_arguments_each_attempt_and_the_next_retry(server_project):
    order, page = Order.objects.create(), Page.objects.create(path="a/b c_d")
    job = RaiseTwice.perform_later("boom", [order], page=page, token="hunter2")
    server_project.drain()
    client = superuser()

    page_html = html(client.get(page_url(job)))

    links = re.findall(r'<a href="([^"]+)">gid://', page_html)
    assert [client.get(link).context["original"] for link in links] == [order, page]
    assert "Next retry" in page_html and record_of(job).scheduled_at.isoformat() in page_html
    assert "hunter2" not in page_html

    ledger.write("mended")
    client.post(page_url(job), {"action": "retry"})
    server_project.drain()
    host = process_name().partition(":")[0]
    assert re.search(
        rf"Attempt 2 finished .* · {host}:\d+ Retried. .* user 0 "
        rf"Attempt 1 RuntimeError .* ms · {host}:\d+ Traceback .* Enqueued",
        text(client.get(page_url(job))),
    )


def test_the_projects_frames_stand_out_in_an_error_and_in_its_cause(project):
    page_html = html(superuser().get(page_url(executed(FailsInALibrary()))))

    def marked(kind):
        return unescape("".join(re.findall(rf'class="activejob-{kind}">([^<]*)', page_html)))

    assert 'json.loads("{")' in marked("own") and "raise RuntimeError" in marked("own")
    assert "decoder.py" in marked("library") and "decoder.py" not in marked("own")
    assert "JSONDecodeError" in marked("message") and "direct cause" in marked("link")


def test_it_shows_progress_result_metadata_and_the_job_that_enqueued_it(project):
    parent = executed(Delegates().set(metadata={"tenant": "acme", "secret": "hunter2"}))
    child, client = JobRecord.objects.get(state="queued"), superuser()
    JobRecord.objects.update(progress={"done": 1500, "total": 4000})

    assert f"'tenant': 'acme', 'secret': ********}} Result '{child.job_id}'" in text(
        client.get(page_url(parent))
    )
    page = client.get(page_url(child))
    assert "1,500 of 4,000" in text(page) and f'"{page_url(parent)}">' in html(page)
    assert json.loads(jobs_command("show", child.job_id, "--json"))["enqueued_by"] == {
        "job_class": Delegates.job_name,
        "job_id": parent.job_id,
    }
    assert "Enqueued by" not in text(client.get(page_url(Noop.perform_later())))


def test_a_record_links_only_where_the_link_would_lead_to_it(project):
    elsewhere = Noop.perform_later(Order.objects.using("other").create())
    here = Noop.perform_later(Order.objects.create())

    assert '">gid://' not in html(superuser().get(page_url(elsewhere)))
    assert '">gid://' not in html(logged_in("view_jobrecord").get(page_url(here)))


def test_it_opens_by_key_too_and_says_when_there_is_no_such_job(project):
    job, client = Noop.perform_later(), superuser()

    assert job.job_id in text(client.get(f"{LIST}{record_of(job).pk}/change/"))
    for missing in ("999999", "nonsense", "9" * 32, "%00"):
        assert "does not exist" in text(client.get(f"{LIST}{missing}/change/", follow=True))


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


def test_a_damaged_payload_shows_only_to_those_who_may_change_and_without_plain_secrets(project):
    job = Noop.perform_later("redis://:hunter2@host", note="visible", password='hun"ter2')
    rewrite_payload(job, '"locale"', "")

    for shown in (text(superuser().get(page_url(job))), jobs_command("show", job.job_id, "--json")):
        assert "visible" in shown and "ter2" not in shown
    assert "visible" not in text(logged_in("view_jobrecord").get(page_url(job)))


def test_a_secret_that_the_result_repeats_is_masked_there_too(project):
    job = executed(Echo("Used hunter2.").set(metadata={"password": "hunter2"}))

    assert json.loads(jobs_command("show", job.job_id[:8], "--json"))["result"] == "Used ********."


def test_a_large_job_is_cut_to_size(project):
    job = Noop.perform_later(list(range(100_000)), "x" * 1_000_000, *range(1000))

    page_html = html(superuser().get(page_url(job)))

    assert len(page_html) < 60_000 and "more]" in page_html
