"""``jobs list``."""
from typing import Iterator, Sequence

from django.core.management.base import CommandParser

from django_activejob import operations
from django_activejob.management.actions import filters
from django_activejob.management.actions.base import Action, add_json_option
from django_activejob.management.actions.job_data import Data, error_of, state_of, summary
from django_activejob.management.parsing import number
from django_activejob.management.terminal import table
from django_activejob.text import shorten


class ListJobs(Action):
    help = "List jobs."

    @classmethod
    def add_arguments(cls, parser: CommandParser) -> None:
        add_json_option(parser)
        filters.add_filters(parser)
        parser.add_argument(
            "--limit",
            type=number(int, 0, 10**9),
            default=50,
            help="Default: 50. For all, give 0.",
        )

    def run(self) -> None:
        limit, typed = self.options["limit"], self.options["state"]
        records = filters.matching(self.options).defer("payload", "encoded_result")
        state = typed and operations.state_named(typed)
        records = records.order_by(*operations.in_useful_order(state))
        cancelled = operations.cancelled_jobs()
        jobs = [summary(each, cancelled) for each in records[: limit + 1 if limit else None]]
        self.print(jobs[: limit or None], _lines)
        if 0 < limit < len(jobs):
            self.remark(f"These are the first {limit}. Raise --limit to see more.")
        for text in filters.remarks_on_jobs_without_rows(state):
            self.remark(text)


def _lines(jobs: Sequence[Data]) -> Iterator[str]:
    if not jobs:
        yield "No job matches."
        return
    rows = [
        [
            *(job[name] for name in ("job_id", "job_class", "queue_name")),
            state_of(job),
            job["executions"],
            job["finished_at"] or job["scheduled_at"],
            shorten(error_of(job), 60),
        ]
        for job in jobs
    ]
    yield from table(["ID", "JOB", "QUEUE", "STATE", "RUNS", "DUE OR ENDED", "ERROR"], rows)
