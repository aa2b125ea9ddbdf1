"""The operator's console on three million rows: ``python -m tests.benchmarks.console``."""
import json
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django import db
from django.db import connection
from django.test import override_settings
from django.test.utils import CaptureQueriesContext

from django_activejob import perform_all_later
from django_activejob.arguments import wire
from django_activejob.core import clock
from django_activejob.models import JobRecord, RunCount
from django_activejob.models.fields import time_for_column
from django_activejob.models.run_count import ALL_SERIES
from tests.benchmarks.filling import Filler, joined
from tests.benchmarks.tables import figure, print_table
from tests.sample.jobs import Noop, Rename
from tests.sample.models import Order
from tests.support.admin import LIST, SUMMARIES, confirm, html, page_url, superuser
from tests.support.project import Project, jobs_command, migrate, rewrite_payload
from tests.support.servers import DATABASE_SERVERS
from tests.support.waiting import wait_until

# In tens of thousands. Half of the queued are in one queue, and half in a thousand others.
ROWS = {
    "finished": 120,
    "queued": 70,
    "failed": 50,
    "scheduled": 30,
    "retrying": 20,
    "discarded": 10,
}
CLASSES, RETRIED, LARGEST_JOBS = 200, 100_000, 10

PAGES = {
    **{url.split("/")[-2].capitalize(): [url] for url in SUMMARIES},
    "The slowest list": [f"{LIST}?state={state}" for state in ("", *ROWS)],
    "Its last page": [f"{LIST}?state={state}&p=9999" for state in ("", "failed")],
    "The slowest filter": [
        f"{LIST}?state={state}&{name}={value}"
        for state in ("", "failed", "queued")
        for name, value in [
            ("queue_name", "mail7"),
            ("job_class", "jobs.Job7"),
            ("error_class", "none"),
            ("within", "hour"),
        ]
    ],
    "Search for words": [f"{LIST}?state={state}&q=no+such+words" for state in ("", "failed")],
    "Search for a record": [f"{LIST}?state={state}&q=sample.Order+7" for state in ("", "failed")],
    "Search for an id": [f"{LIST}?q={'1234':0>32}"],
    "A record's own page": ["/admin/sample/order/7/change/"],
    "Metrics": ["/metrics/"],
}


def fill_jobs(filler):
    """The states are interleaved, as they would be after a week."""
    start, end = json.dumps(Noop(Order.objects.create(pk=7)).serialize()).split("Order/7")
    turns = sorted((n / count, state) for state, count in ROWS.items() for n in range(count))
    for number, (share, state) in enumerate(turns):
        is_ahead, has_ended = state in ("scheduled", "retrying"), state[0] in "fd"
        moment = clock.now() + timedelta(days=is_ahead) - timedelta(hours=20) * (1 - share)
        times = ["enqueued_at", "scheduled_at", *["finished_at"] * has_ended]
        expressions = {
            "job_class": joined("'jobs.Job'", f"(low.n %% {CLASSES})"),
            "queue_name": joined("'mail'", "low.n") if number % 2 else "'bulk'",
            "payload": joined(f"'{start}Order/'", f"({number * 1000} + low.n)", f"'{end}'"),
        }
        if state in ("failed", "retrying", "discarded"):
            expressions["error_class"] = joined("'Error'", "(high.n %% 3)")
            expressions["error_message"] = joined(f"'{'The carrier refused it. ' * 8}'", "low.n")
        values = dict.fromkeys(times, time_for_column(moment, connection))
        filler.add_ten_thousand({**values, "state": state}, **expressions)


def fill_counts():
    RunCount.objects.bulk_create(
        RunCount(None, series.id, start, name, outcome, band, runs=100, seconds=1)
        for series in ALL_SERIES
        for start in range(series.start_of(time.time()), -1, -series.step)[
            : series.kept_for // series.step
        ]
        for name in ([f"jobs.Job{n}" for n in range(CLASSES)] if series.is_detailed else [""])
        for outcome in ("finished", "failed")
        for band in range(4 if series.is_detailed else 1)
    )


def timed(work):
    """The median of three, in milliseconds, and the queries."""
    times = []
    for _ in range(3):
        with CaptureQueriesContext(connection) as queries:
            began = time.perf_counter()
            work()
            times.append((time.perf_counter() - began) * 1000)
    return statistics.median(times), len(queries)


def slowest(client, urls):
    return max(timed(lambda: html(client.get(url))) for url in urls)


def retry_all(project):
    """Two people click together. Returns how long the later waited."""

    def click(client, question):
        confirm(client, question)
        db.connections.close_all()

    odd = [Rename(order := Order.objects.create()), Noop(), Noop()]
    perform_all_later(job.set(queue="retried") for job in (*odd, *map(Noop, range(RETRIED - 3))))
    order.delete()
    rewrite_payload(odd[1], "jobs.Noop", "jobs.Gone")
    rewrite_payload(odd[2], "{", "")
    rows = JobRecord.objects.filter(queue_name="retried")
    rows.update(state="failed", finished_at=clock.now())
    clients, url = [superuser(), superuser()], f"{LIST}?state=failed&queue_name=retried"
    questions = [client.post(url, {"action": "retry", "all": "yes"}) for client in clients]

    with project.start_worker("--queues=retried"), ThreadPoolExecutor() as pool:
        began = time.perf_counter()
        list(pool.map(click, clients, questions))
        milliseconds = (time.perf_counter() - began) * 1000
        project.drain("--queues=retried", "--verbosity=0")
        wait_until(lambda: not JobRecord.objects.filter(state="running").exists())
    runs = Counter(rows.values_list("state", "executions"))
    assert runs == {("finished", 1): RETRIED - 3, ("failed", 1): 2, ("retrying", 0): 1}, runs
    return milliseconds, None


def measure(project):
    with connection.cursor() as cursor:
        fill_jobs(Filler(cursor))
    fill_counts()
    client = superuser()
    for label, urls in PAGES.items():
        yield label, slowest(client, urls)
    yield "`jobs status`", timed(lambda: jobs_command("status"))
    yield "`jobs list`, with a filter that nothing matches", timed(
        lambda: jobs_command("list", "--error=none")
    )
    yield f"Retry all {RETRIED:,}, by two people at once", retry_all(project)

    largest = [
        Noop([0] * (wire.MAX_BYTES // 2 - 1000)).set(queue="large") for _ in range(LARGEST_JOBS)
    ]
    perform_all_later(largest)
    JobRecord.objects.filter(queue_name="large").update(
        state="failed", finished_at=clock.now(), encoded_result=wire.dumps(largest[0].args[0])
    )
    lists = [LIST, f"{LIST}?state=failed", *PAGES["Search for a record"]]
    yield f"A list or search that meets {LARGEST_JOBS} jobs of 5 MB", slowest(client, lists)
    yield "The page of one of those, with as large a result", slowest(
        client, [page_url(largest[0])]
    )


@override_settings(ALLOWED_HOSTS=["testserver"])
def main(kinds):
    columns = []
    for kind in kinds:
        with DATABASE_SERVERS[kind](durable=True) as server:
            migrate(server.databases())
            # Not entered, since emptying its tables would take minutes.
            columns.append(dict(measure(Project(server))))
    cell = "{} ({})".format
    rows = (
        [label, *(cell(figure(ms), n) if n else ms for ms, n in (each[label] for each in columns))]
        for label in columns[0]
    )
    print_table(["Milliseconds (queries)", *(DATABASE_SERVERS[k].__name__ for k in kinds)], rows)


if __name__ == "__main__":
    main(sys.argv[1:] or ["postgresql", "sqlite"])
