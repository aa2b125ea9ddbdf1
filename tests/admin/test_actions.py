"""Retrying and discarding, and who may."""
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django import db
from django.contrib.admin.models import LogEntry

from django_activejob import perform_all_later
from django_activejob.models import Instruction, JobRecord
from tests.sample.jobs import Fails, Noop, Note, Raise, Rename
from tests.sample.models import Order
from tests.support import ledger
from tests.support.admin import (
    FAILURES,
    HISTORY,
    LIST,
    QUEUES,
    SUMMARIES,
    act,
    confirm,
    html,
    logged_in,
    page_url,
    superuser,
    text,
)
from tests.support.project import executed, record_of, rewrite_payload, states, wait_for_states


@pytest.mark.parametrize("place", ["list", "page"])
def test_a_failed_job_is_retried_and_a_second_click_does_nothing(server_project, place):
    job, client = executed(Raise()), superuser()
    url = LIST if place == "list" else page_url(job)
    seen = re.search(r'name="seen" value="([\d-]+)"', html(client.get(url)))[1]
    click = {"action": "retry", "seen": seen, "job": job.job_id}

    assert "1 job was queued" in text(client.post(url, click, follow=True))
    assert "Nothing was changed" in text(client.post(url, click, follow=True))
    server_project.drain()
    assert "Nothing was changed" in text(client.post(url, click, follow=True))

    assert (record_of(job).state, ledger.read()) == ("failed", ["ran", "ran"])
    assert LogEntry.objects.get().object_id == job.job_id


class Polls(Note):
    def perform(self):
        super().perform()
        self.retry_job(wait=600)


def test_a_second_click_does_nothing_after_a_run_that_asked_for_a_retry(postgresql_project):
    job, client = executed(Polls()), superuser()
    seen = re.search(r'name="seen" value="([\d-]+)"', html(client.get(page_url(job))))[1]

    client.post(page_url(job), click := {"action": "retry", "seen": seen})
    postgresql_project.drain()

    assert "Nothing was changed" in text(client.post(page_url(job), click, follow=True))
    assert ledger.read() == ["ran", "ran"]


def test_actions_change_only_the_jobs_that_they_apply_to(any_project):
    done = Note.perform_later("done")
    JobRecord.objects.update(state="finished")
    scheduled, dropped = (Note.set(wait=600).perform_later(name) for name in ("early", "dropped"))
    client = superuser()

    assert "1 job was discarded" in text(act(client, "discard", dropped, done))
    assert "1 job was queued" in text(act(client, "retry", scheduled, done))
    assert "Only running jobs" in text(act(client, "cancel", scheduled, done))
    assert "No job was selected" in text(act(client, "retry"))

    assert [record_of(job).state for job in (done, scheduled, dropped)] == [
        "finished",
        "queued",
        "discarded",
    ]


def test_an_action_on_several_asks_first_and_is_written_to_each_ones_history(project):
    jobs, client = [executed(Raise()) for _ in range(2)], superuser()

    question = client.post(LIST, {"action": "discard", "job": [job.job_id for job in jobs]})
    assert "Discard 2 jobs?" in text(question) and states() == {"failed": 2}
    confirm(client, question)

    assert states() == {"discarded": 2}
    assert {entry.get_admin_url() for entry in LogEntry.objects.all()} == set(map(page_url, jobs))


def test_all_that_match_means_those_that_were_there_when_it_asked(project):
    perform_all_later(Noop().set(queue=queue) for queue in ["a"] * 1200 + ["b"])
    client, url = superuser(), f"{LIST}?state=queued&queue_name=a"
    assert "Discard all 1,200 that match" in text(client.get(url))

    question = client.post(url, {"action": "discard", "all": "yes"})
    Noop.set(queue="a").perform_later()
    assert "Discard 1,200 jobs?" in text(question) and "State Queued Queue a" in text(question)
    confirm(client, question)

    assert states() == {"discarded": 1200, "queued": 2}
    entry = client.get(LogEntry.objects.get().get_admin_url(), follow=True)
    assert "1,200 jobs were discarded. (State: Queued, Queue: a) user 0" in text(entry)


def test_a_cause_is_retried_whole_from_the_failures_page(any_project):
    group = [executed(Raise("first")), executed(Raise("latest"))]
    executed(Fails(1))
    JobRecord.objects.filter(job_id=executed(Raise()).job_id).update(error_class="")
    client = superuser()
    page = client.get(FAILURES)
    assert re.search(
        r"Raise RuntimeError latest 2 \d+ seconds? ago .* Fails ValueError", text(page)
    )
    forms = re.findall(r'<form method="post" action="([^"]+)"', html(page).replace("&amp;", "&"))

    question = client.post(forms[0], {"action": "retry", "all": "yes", "next": FAILURES})
    assert confirm(client, question).redirect_chain == [(FAILURES, 302)]
    assert {record_of(job).state for job in group} == {"queued"} and states()["failed"] == 2

    executed(Raise())
    assert "Discard 1 job?" in text(client.post(forms[2], {"action": "discard", "all": "yes"}))


def test_two_people_who_retry_all_together_run_each_job_once(server_project):
    def click(client, question):
        try:
            return text(confirm(client, question))
        finally:
            db.connections.close_all()

    odd = Rename(order := Order.objects.create()), Noop(), Noop()
    perform_all_later([*odd, *map(Fails, range(2000))])
    order.delete()
    rewrite_payload(odd[1], "jobs.Noop", "jobs.Gone")
    rewrite_payload(odd[2], "{", "")
    JobRecord.objects.update(state="failed")
    server_project.start_worker("-v1")
    clients, everything = [superuser(), superuser()], {"action": "retry", "all": "yes"}
    questions = [client.post(f"{LIST}?state=failed", everything) for client in clients]

    with ThreadPoolExecutor() as pool:
        answers = " ".join(pool.map(click, clients, questions)).replace(",", "")

    assert sum(map(int, re.findall(r"(\d+) jobs? w\w+ queued", answers))) == 2003
    wait_for_states(failed=2002, retrying=1)
    assert "Nothing was changed" in click(clients[0], questions[0])
    assert set(JobRecord.objects.filter(state="failed").values_list("executions")) == {(1,)}


@pytest.mark.parametrize(
    "query, fields",
    [
        ("", {"action": "delete"}),
        ("", {"action": "discard", "all": "yes"}),
        ("?state=running", {"action": "cancel", "all": "yes"}),
        ("?state=queued&within=ever", {"action": "discard", "all": "yes"}),
    ],
)
def test_a_request_that_no_page_would_send_changes_nothing(project, query, fields):
    Noop.perform_later()

    assert superuser().post(LIST + query, {**fields, "confirmed": "yes"}).status_code == 400
    assert states() == {"queued": 1}


def test_it_goes_back_only_to_a_page_of_this_site(project):
    fields = {"action": "pause", "queue": "mail", "next": "https://example.com/"}

    assert superuser().post(QUEUES, fields).url == QUEUES


def test_looking_and_changing_are_separate_permissions(project):
    job = executed(Raise())
    nobody, viewer, operator = (
        logged_in(),
        logged_in("view_jobrecord"),
        logged_in("change_jobrecord"),
    )

    for url in (LIST, page_url(job), *SUMMARIES):
        assert nobody.get(url).status_code == 403
        assert '<button name="action"' not in html(viewer.get(url))
    assert "jobrecord" not in html(nobody.get("/admin/"))
    for url in (LIST, page_url(job), QUEUES):
        fields = {"action": "pause" if url == QUEUES else "retry", "queue": "a", "job": job.job_id}
        assert viewer.post(url, fields).status_code == 403
    assert (record_of(job).state, Instruction.objects.count()) == ("failed", 0)

    operator.post(page_url(job), {"action": "discard"})
    assert record_of(job).state == "discarded" and "Discarded. user 2" in text(viewer.get(HISTORY))


@pytest.mark.parametrize("path", ["add/", "{pk}/delete/"])
def test_nobody_adds_or_deletes_a_job(project, path):
    pk = record_of(Noop.perform_later()).pk

    assert superuser().post(LIST + path.format(pk=pk), {"post": "yes"}).status_code == 403


def test_a_change_needs_a_post_with_its_csrf_token_even_without_the_middleware(project, settings):
    settings.MIDDLEWARE = [name for name in settings.MIDDLEWARE if "csrf" not in name]
    job, client = executed(Raise()), superuser()
    client.handler.enforce_csrf_checks = True

    for url in (LIST, page_url(job), QUEUES):
        fields = {"action": "pause" if url == QUEUES else "retry", "queue": "a", "job": job.job_id}
        client.get(url, fields)
        assert client.post(url, fields).status_code == 403

    assert (record_of(job).state, Instruction.objects.count()) == ("failed", 0)
