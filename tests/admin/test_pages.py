"""The pages that sum things up, and what holds for all pages."""
import re
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from django.db import connection, connections
from django.utils import timezone, translation
from freezegun import freeze_time

from django_activejob import ApplicationJob, discard_on, perform_all_later, rescue_from, retry_on
from django_activejob.adapters.monitoring.run_counts import Tally
from django_activejob.adapters.running.consumer_monitor import consumer_monitor
from django_activejob.core.outcome import Outcome
from django_activejob.models import JobRecord, State
from tests.sample.jobs import Echo, Hold, Noop, Note, Raise, RaiseTwice, Stamp
from tests.sample.models import Order
from tests.support import ledger
from tests.support.admin import (
    BATCHES,
    CLASSES,
    HISTORY,
    LIST,
    MARKUP,
    OVERVIEW,
    QUEUES,
    SCHEDULES,
    SUMMARIES,
    WORKERS,
    html,
    page_url,
    superuser,
    text,
)
from tests.support.project import executed, jobs_command, record_of, worker_pids
from tests.support.waiting import wait_until


@retry_on(OSError, TimeoutError, wait="polynomially_longer", attempts=None)
@retry_on(KeyError, wait=timedelta(minutes=5), attempts=3)
@discard_on(ValueError)
class Ruled(ApplicationJob):
    queue_name, timeout = "mail", 90

    def perform(self):
        pass

    @rescue_from(EOFError)
    def go_on(self, error):
        pass


def test_the_overview_warns_of_what_nobody_serves_and_says_how_to_fix_it(server_project):
    Noop.set(queue="it's late").perform_later()
    Noop.set(queue="it's late", wait=600).perform_later()
    JobRecord.objects.update(scheduled_at=timezone.now() - timedelta(minutes=10))
    client = superuser()

    page = text(client.get(OVERVIEW))
    assert "No worker is running. python manage.py runjobs" in page
    assert "it's late 2 10 min No worker" in page

    server_project.start_worker("--queues=default,mail*")
    worker_pids()
    page = text(client.get(OVERVIEW))
    assert "No worker is running" not in page
    assert """no worker serves it. python manage.py runjobs '--queues=it'"'"'s late'""" in page


def test_it_does_not_ask_for_a_worker_where_none_is_needed(project, adapter):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("django_activejob.core.registry._classes", {})
        assert "No worker is running" not in text(superuser().get(OVERVIEW))


def test_the_chart_covers_the_last_hour_day_and_week(project):
    runs = {0: "finished", 0.5: "failed", 3: "retrying", 50: "finished", 200: "finished"}
    for hours, state in runs.items():
        with freeze_time(timezone.now() - timedelta(hours=hours)):
            (tally := Tally()).note(Outcome(Noop(), State(state)))
            tally.flush()
    client = superuser()

    def totals(period):
        page = text(client.get(OVERVIEW, {"period": period}))
        return re.search(r"Runs Finished (\d) Discarded 0 Retried (\d) Failed (\d)", page).groups()

    assert list(map(totals, ["hour", "Day", "week"])) == [tuple("101"), tuple("111"), tuple("211")]


def test_job_classes_show_their_rules_and_how_they_have_fared(postgresql_project):
    perform_all_later([*(Stamp(0.003) for _ in range(18)), Stamp(0.3), Stamp(0.3)])
    perform_all_later(Raise(), Raise(), Raise(), Note("mended"), Raise())
    postgresql_project.drain()

    page = text(superuser().get(CLASSES))

    assert re.search(
        r"jobs.Stamp No rule: any error fails it. default 20 0% [\d.]+ ms 3\d\d ms", page
    )
    assert "jobs.Raise No rule: any error fails it. default 4 75%" in page
    for words in [
        "OSError, TimeoutError: retry without limit, with ever longer waits",
        "KeyError: 3 attempts, 5 min apart",
        "ValueError: discard",
        "EOFError: rescue in go_on()",
        "Times out after 90 s mail 0",
    ]:
        assert words in page


def test_workers_show_their_memory_and_what_they_are_running(postgresql_project):
    job, client = Hold.perform_later(), superuser()
    postgresql_project.start_worker("--threads=2", "--queues=default")
    [pid] = worker_pids()

    running = (
        rf"{pid} 2 threads, .* default \d+ MB \d s ago Hold {job.job_id[:8]} default · [\d.]+ s"
    )
    wait_until(lambda: re.search(running, text(client.get(WORKERS))))
    assert f":{pid}" in text(client.get(page_url(job))) and job.job_id in jobs_command("status")

    ledger.write("go")
    wait_until(lambda: "Idle" in text(client.get(WORKERS)))


def test_a_queue_is_paused_and_resumed_by_a_name_in_any_case(any_project):
    Noop.set(queue="Mäil 1").perform_later()
    client = superuser()

    def press(action, queue):
        return text(client.post(QUEUES, {"action": action, "queue": queue}, follow=True))

    assert "Mäil 1 1" in (page := press("pause", " mÄil 1")) and "Paused user 0" in page
    assert "python manage.py jobs resume 'Mäil 1'" in text(client.get(OVERVIEW))
    assert "was paused already" in press("pause", "Mäil 1")
    assert "has a comma" in press("pause", "a,b")
    assert "Paused user 0" not in press("resume", "Mäil 1")
    assert re.search("Resumed the queue 'Mäil 1'.* Paused the queue", text(client.get(HISTORY)))


def test_markup_stays_text(project):
    job = executed(Raise(MARKUP, {MARKUP: MARKUP}).set(queue=MARKUP, metadata={"a": MARKUP}))
    JobRecord.objects.update(job_class=MARKUP, error_class=MARKUP)
    tracked, client = executed(Echo(MARKUP)), superuser()
    client.post(QUEUES, {"action": "pause", "queue": MARKUP})
    question = client.post(
        f"{LIST}?state=failed&queue_name={MARKUP}", {"action": "retry", "all": 1}
    )
    urls = {LIST, f"{LIST}?q={MARKUP}", page_url(job), page_url(tracked), *SUMMARIES}
    urls -= {BATCHES, CLASSES, SCHEDULES, WORKERS}

    for page in map(html, [question, *map(client.get, urls)]):
        assert MARKUP not in page and "&lt;img src=x" in page


def test_all_words_can_be_translated(project, monkeypatch):
    def marked(*texts):
        return f"«{texts[-1 if len(texts) < 3 else 0]}»"

    job, client = executed(RaiseTwice("")), superuser()
    executed(Raise("")), Noop.perform_later()
    for name in ("gettext", "ngettext"):
        monkeypatch.setattr(translation._trans, name, marked)
    monkeypatch.setattr("django.utils.timesince.avoid_wrapping", str)

    for url in {LIST, f"{LIST}?state=failed", page_url(job), *SUMMARIES} - {CLASSES}:
        page = client.get(url)
        page.content = re.sub(rb"(?s)<(pre|code|time|svg).*?</\1>", b"", page.content)
        page.content = page.content.partition(b'id="content"')[2]
        left = text(page)
        while "«" in left:
            left = re.sub("«[^«»]*»", "", left)
        data = {"Raise", "RaiseTwice", "Noop", "RuntimeError", "Europe", "Berlin", "default"}
        words = set(re.findall(r"\b[A-Z][a-z]+\w*", left))
        assert words <= data, url


def test_numbers_in_markup_do_not_follow_the_language(project, settings):
    settings.USE_THOUSAND_SEPARATOR = True
    for job in (Noop(), Noop(), Noop(), *(Raise() for _ in range(2))):
        executed(job)
    consumer_monitor().finish()

    with translation.override("de"):
        page = html(superuser().get(OVERVIEW))

    assert 'y="66.67" height="33.33"' in page


def test_it_works_on_a_custom_site_without_use_tz_and_with_the_tables_elsewhere(any_project):
    any_project.configure(USE_TZ=False, ACTIVEJOB={"DATABASE": "other"})
    for each in connections.all():
        each.settings_dict["ATOMIC_REQUESTS"] = True
    job, client = executed(Raise("boom", order := Order.objects.create())), superuser()
    Noop.perform_later()
    url, *summaries = (each.replace("/admin/", "/custom/") for each in (page_url(job), *SUMMARIES))

    assert url in html(client.get("/custom/activejob/jobrecord/"))
    assert url in html(client.get(f"/custom/sample/order/{order.pk}/change/"))
    assert 'href="/custom/sample/order/' in html(client.get(url))
    assert not any('"/admin/' in html(client.get(each)) for each in summaries)
    overview = text(client.get(summaries[0]))
    assert re.search(r"boom 1 \d+ seconds? ago .* default 1 [\d.]+ m?s No worker", overview)
    client.post(url, {"action": "retry"})
    assert record_of(job).state == "queued"


def test_on_sqlite_the_pages_open_while_a_job_holds_the_write_lock(project):
    job, client = executed(Raise()), superuser()
    connection.settings_dict["ATOMIC_REQUESTS"] = True
    connection.cursor().execute("PRAGMA busy_timeout = 0")

    with closing(sqlite3.connect(connection.settings_dict["NAME"])) as other:
        other.execute("BEGIN IMMEDIATE")
        urls = (LIST, page_url(job), "/metrics/", *SUMMARIES)
        assert {client.get(url).status_code for url in urls} == {200}


def test_jobs_and_the_command_work_without_the_admin_installed(postgresql_project):
    bare = {"INSTALLED_APPS": ["django_activejob", "tests.sample"], "ROOT_URLCONF": None}
    Note.perform_later()

    postgresql_project.drain(settings=bare)

    assert ledger.read() == ["ran"]
    assert "finished" in postgresql_project.manage("jobs", "status", settings=bare).succeed()
