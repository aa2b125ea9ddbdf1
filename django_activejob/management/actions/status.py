"""``jobs status``."""
from datetime import datetime, timezone
from typing import Any, Iterator

from django.core.management.base import CommandError, CommandParser

from django_activejob import operations
from django_activejob.durations import in_words
from django_activejob.management.actions.base import Action, add_json_option
from django_activejob.management.actions.job_data import Data, error_of, fields_of
from django_activejob.management.terminal import table
from django_activejob.models import State
from django_activejob.text import one_line, shorten

CAUSES_SHOWN = 10


class Status(Action):
    help = "Count jobs by state, queue and cause of failure, and list workers."

    @classmethod
    def add_arguments(cls, parser: CommandParser) -> None:
        add_json_option(parser)

    def run(self) -> None:
        self.print(status := _status(), _lines)
        if status["outages"]:
            raise CommandError("A broker did not answer, so the counts are incomplete.")


def _status() -> Data:
    now = operations.Status()
    causes = operations.causes_of(State.FAILED, operations.FAR[1:], CAUSES_SHOWN).largest
    queues = [each for each in now.queues if each.queued or each.pause or not each.is_known]
    counts = [*now.counts.values(), *(each.queued for each in queues), *(c.jobs for c in causes)]
    worker_fields = ("hostname", "pid", "queues", "threads", "megabytes", "started_at")
    return {
        "states": now.counts,
        "queues": list(map(_queue, queues)),
        "failures": list(map(_cause, causes)),
        "is_capped": operations.any_is_cut(*counts),
        "workers": [fields_of(each, worker_fields) for each in now.workers],
        "running": list(map(_running, now.running)),
        "outages": now.brokers.outages,
        "problems": [each._asdict() for each in now.problems()],
    }


def _lines(data: Data) -> Iterator[str]:
    queues = [
        [q["name"], q["queued"], q["oldest_due_at"], "paused" if q["is_paused"] else ""]
        for q in data["queues"]
    ]
    failures = [
        [c["job_class"], c["jobs"], c["first_seen"], c["last_seen"], shorten(error_of(c), 60)]
        for c in data["failures"]
    ]
    workers = [{**w, "queues": w["queues"] or "(dispatch only)"}.values() for w in data["workers"]]
    running = [
        [r["job_id"], r["job_class"], r["queue_name"], r["process"], _time_taken(r)]
        for r in data["running"]
    ]
    yield from table(["STATE", "JOBS"], data["states"].items())
    sections: list[tuple[list[str], list[Any]]] = [
        (["QUEUE", "QUEUED", "OLDEST DUE", ""], queues),
        (["FAILED", "JOBS", "FIRST SEEN", "LAST SEEN", "ERROR"], failures),
        (["WORKER", "PID", "QUEUES", "THREADS", "MB", "SINCE"], workers),
        (["RUNNING", "JOB", "QUEUE", "ON", "FOR"], running),
    ]
    for headings, rows in sections:
        if rows:
            yield ""
            yield from table(headings, rows)
    if data["is_capped"]:
        yield "\nA count that ends in + is incomplete."
    for problem in data["problems"]:
        fix = f" Run: {problem['command']}" if problem["command"] else ""
        yield f"\n{one_line(problem['text'] + fix)}"


def _queue(queue: Any) -> Data:
    return {
        "name": queue.name,
        "queued": queue.queued if queue.is_known else None,
        "oldest_due_at": queue.oldest_due_at if queue.is_known else None,
        "is_paused": bool(queue.pause),
        "is_served": queue.is_served,
    }


def _cause(cause: Any) -> Data:
    return {
        **fields_of(cause, ("job_class", "error_class", "jobs")),
        "error_message": cause.sample.error_message if cause.sample else "",
        "first_seen": cause.first,
        "last_seen": cause.last,
    }


def _running(job: Any) -> Data:
    return {
        **fields_of(job.run.job, ("job_id", "job_class", "queue_name")),
        "process": job.run.process,
        "started_at": datetime.fromtimestamp(job.run.began, timezone.utc),
        **fields_of(job, ("seconds", "is_cancelling")),
    }


def _time_taken(job: Data) -> str:
    return " ".join(in_words(job["seconds"]).split()) + ", cancelling" * job["is_cancelling"]
