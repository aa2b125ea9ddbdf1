import json
from typing import Any, Callable, Iterable, Sequence

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import QuerySet

from django_activejob import operations
from django_activejob.adapters import DatabaseAdapter, get_adapter
from django_activejob.errors import ActiveJobError
from django_activejob.management import output, typed_input
from django_activejob.management.parsing import ActionParser, number
from django_activejob.management.tables import require_job_tables
from django_activejob.models import JobRecord, State
from django_activejob.text import counted

FILTERS = {
    "state": f"One of {', '.join(State.values)}.",
    "queue": "A queue's name.",
    "job": "A job's name, or its last part.",
    "error": "Any part of the error's class or message.",
}


class Command(BaseCommand):
    help = "Shows, retries, discards and enqueues background jobs."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(
            dest="action", required=True, metavar="ACTION", parser_class=ActionParser
        )

        def action(name: str, help: str, reads: bool = False, filters: bool = False) -> Any:
            sub = actions.add_parser(name, help=help, description=help)
            sub.called_from_command_line = parser.called_from_command_line
            if reads:
                sub.add_argument("--json", action="store_true", help="Print JSON.")
            for option, text in FILTERS.items() if filters else ():
                sub.add_argument(f"--{option}", help=text)
            return sub

        action("status", "Count the jobs in each state and queue, and list workers.", reads=True)
        sub = action("health", "Exit with 0 only if a worker on this host is fetching.", reads=True)
        sub.add_argument(
            "--max-age",
            type=number(float, 0, 10**9),
            metavar="SECONDS",
            help="Also fail if a job has been due for longer than this.",
        )
        sub.add_argument("--queue", help="Apply --max-age to this queue alone.")
        sub = action("list", "List jobs.", reads=True, filters=True)
        sub.add_argument(
            "--limit",
            type=number(int, 0, 10**9),
            default=50,
            help="Default: 50. For all, give 0.",
        )
        sub = action("show", "Show a job's arguments and attempts.", reads=True)
        sub.add_argument("id")
        for name, text in [("retry", "Run jobs now."), ("discard", "Keep jobs from running.")]:
            sub = action(name, text, filters=True)
            sub.add_argument("ids", nargs="*", metavar="ID")
            sub.add_argument(
                "--all", action="store_true", help="All that match. --state defaults to failed."
            )
            sub.add_argument(
                "--no-input",
                "--noinput",
                dest="interactive",
                action="store_false",
                help="Don't ask.",
            )
        sub = action("enqueue", "Enqueue a job.", reads=True)
        sub.add_argument("job", help="A job's name, or its last part.")
        sub.add_argument(
            "arguments",
            nargs="*",
            metavar="ARGUMENT",
            help="VALUE or NAME=VALUE. A value is JSON, a GlobalID, or else text.",
        )
        sub.add_argument("--queue")
        sub.add_argument("--priority", type=int)
        when = sub.add_mutually_exclusive_group()
        when.add_argument("--wait", type=float, metavar="SECONDS")
        when.add_argument("--wait-until", metavar="TIME", help="Such as '2030-03-01 14:30'.")

    def handle(self, *args: Any, **options: Any) -> None:
        self.options, action = options, options["action"]
        if action != "enqueue":
            require_job_tables()
        try:
            getattr(self, f"handle_{action}")()
        except (ActiveJobError, operations.NotFound) as error:
            raise CommandError(error) from error

    def handle_status(self) -> None:
        self._print(output.status(), output.status_lines)

    def handle_health(self) -> None:
        max_age, queue = self.options["max_age"], self.options["queue"]
        if queue is not None and max_age is None:
            raise CommandError("--queue only narrows --max-age. Give both, or neither.")
        health = operations.health(max_age, queue)
        self._print({"healthy": not health.problems, **health._asdict()}, output.health_lines)
        if health.problems:
            raise CommandError(" ".join(health.problems))

    def handle_list(self) -> None:
        limit, state = self.options["limit"], self.options["state"]
        records = self._matching(state).order_by(*operations.in_useful_order(state))
        records = records.defer("payload", "encoded_result")
        jobs = list(map(output.summary, records[: limit + 1] if limit else records))
        self._print(jobs[:limit] if limit else jobs, output.list_lines)
        if 0 < limit < len(jobs):
            self.stderr.write(f"These are the first {limit}. Raise --limit to see more.", str)

    def handle_show(self) -> None:
        self._print(output.in_full(operations.find(self.options["id"])), output.job_lines)

    def handle_retry(self) -> None:
        self._change(
            "Retry", "Retried", operations.RETRYABLE, operations.can_retry, operations.retry
        )

    def handle_discard(self) -> None:
        self._change(
            "Discard",
            "Discarded",
            operations.DISCARDABLE,
            operations.can_discard,
            operations.discard,
        )

    def handle_enqueue(self) -> None:
        job_class = typed_input.job_class(self.options["job"])
        if isinstance(get_adapter(job_class), DatabaseAdapter):
            require_job_tables()
        args, kwargs = typed_input.arguments(self.options["arguments"])
        until = self.options["wait_until"]
        job = job_class.set(
            **{name: self.options[name] for name in ("queue", "priority", "wait")},
            wait_until=None if until is None else typed_input.moment(until),
        ).perform_later(*args, **kwargs)
        if job is None:
            raise CommandError(f"A callback of {job_class.job_name} kept it from being enqueued.")
        data = {"job_id": job.job_id, "job_class": job.job_name, "queue_name": job.queue_name}
        self._print(data, lambda data: [f"Enqueued {job.job_name} {job.job_id} [{job.queue_name}]"])

    def _change(
        self,
        verb: str,
        done: str,
        states: Sequence[str],
        can: Callable[[JobRecord], bool],
        change: Callable[[QuerySet, str], int],
    ) -> None:
        records, samples = self._chosen()
        for subject, record in samples:
            if not can(record):
                raise CommandError(
                    f"{subject} {record.state}, so nothing was changed. A job can be "
                    f"{done.lower()} when it is {', '.join(states[:-1])} or {states[-1]}."
                )
        count = records.count()
        if count and self.options["interactive"]:
            self._confirm(f"{verb} {counted(count, 'job')}?")
        changed = change(records, "manage.py jobs")
        self.stdout.write(f"{done} {counted(changed, 'job')}.")

    def _chosen(self) -> tuple[QuerySet, list[tuple[str, JobRecord]]]:
        """The jobs, and records that stand for them, each with the words that name it."""
        ids, given_state = self.options["ids"], self.options["state"]
        has_filter = any(self.options[name] is not None for name in FILTERS)
        if self.options["all"] and not ids:
            state = operations.state_named(State.FAILED if given_state is None else given_state)
            return self._matching(state), [("These jobs are", JobRecord(state=state))]
        if self.options["all"] or has_filter or not ids:
            raise CommandError("Give either job ids, or --all with any filters.")
        records = list(map(operations.find, ids))
        chosen = JobRecord.objects.filter(pk__in=[each.pk for each in records])
        return chosen, [(f"Job {each.job_id} is", each) for each in records]

    def _matching(self, state: str | None) -> QuerySet:
        return operations.matching(
            state, *(self.options[name] for name in ("queue", "job", "error"))
        )

    def _confirm(self, question: str) -> None:
        try:
            answer = input(f"{question} [y/N] ")
        except EOFError:
            raise CommandError("Nobody answered, so nothing was changed. Add --no-input.") from None
        if answer.strip().lower() not in ("y", "yes"):
            raise CommandError("Nothing was changed.")

    def _print(self, data: Any, as_lines: Callable[[Any], Iterable[str]]) -> None:
        if self.options["json"]:
            self.stdout.write(json.dumps(data, cls=DjangoJSONEncoder, indent=2))
        else:
            self.stdout.write("\n".join(as_lines(data)))
