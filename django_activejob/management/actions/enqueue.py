"""``jobs enqueue``."""
import json
from contextlib import suppress
from datetime import datetime
from typing import Any, Sequence

from django.core.management.base import CommandError, CommandParser
from django.utils.dateparse import datetime_re, parse_date, parse_datetime

from django_activejob.adapters import DatabaseAdapter, get_adapter
from django_activejob.core import registry
from django_activejob.core.job import ApplicationJob
from django_activejob.errors import UnreadableJob
from django_activejob.global_id import locate
from django_activejob.management.actions.base import Action, add_json_option
from django_activejob.management.job_tables import require_job_tables
from django_activejob.text import did_you_mean, quoted


class Enqueue(Action):
    help = "Enqueue a job."
    needs_job_tables = False  # Its adapter decides that.

    @classmethod
    def add_arguments(cls, parser: CommandParser) -> None:
        add_json_option(parser)
        parser.add_argument("job", help="A job's name, or its last part.")
        parser.add_argument(
            "arguments",
            nargs="*",
            metavar="ARGUMENT",
            help="VALUE or NAME=VALUE. A value is JSON, a GlobalID, or else text.",
        )
        parser.add_argument("--queue")
        parser.add_argument("--priority", type=int)
        when = parser.add_mutually_exclusive_group()
        when.add_argument("--wait", type=float, metavar="SECONDS")
        when.add_argument("--wait-until", metavar="TIME", help="Such as '2030-03-01 14:30'.")

    def run(self) -> None:
        job_class = _job_class(self.options["job"])
        if isinstance(get_adapter(job_class), DatabaseAdapter):
            require_job_tables()
        args, kwargs = _arguments(self.options["arguments"])
        until = self.options["wait_until"]
        job: Any = job_class.set(
            **{name: self.options[name] for name in ("queue", "priority", "wait")},
            wait_until=None if until is None else _moment(until),
        ).perform_later(*args, **kwargs)
        if job is None:
            raise CommandError(
                f"A callback of {job_class.job_name}, or a twin, kept it from being enqueued."
            )
        data = {"job_id": job.job_id, "job_class": job.job_name, "queue_name": job.queue_name}
        self.print(data, lambda data: [f"Enqueued {job.job_name} {job.job_id} [{job.queue_name}]"])


def _job_class(name: str) -> type[ApplicationJob]:
    """By its full name, or by the last part of that in any case."""
    name = name.strip()
    try:
        return registry.find(name)
    except UnreadableJob as error:
        names = [cls.job_name for cls in registry.all_classes()]
        fitting = [each for each in names if f".{each}".lower().endswith(f".{name}".lower())]
        if len(fitting) > 1:
            raise CommandError(f"{quoted(name)} could be {' or '.join(fitting)}. Name one in full.")
        if not fitting:
            short_names = [each.rpartition(".")[2] for each in names]
            raise CommandError(f"{error}{did_you_mean(name, names + short_names)}")
        return registry.find(fitting[0])


def _arguments(words: Sequence[str]) -> tuple[list[Any], dict[str, Any]]:
    args, kwargs = [], {}
    for word in words:
        name, equals, text = word.partition("=")
        if not (equals and name.isidentifier()):
            args.append(_value(word))
        elif name in kwargs:
            raise CommandError(f"The argument {name} is given twice. Keep one.")
        else:
            kwargs[name] = _value(text)
    return args, kwargs


def _value(text: str) -> Any:
    if text.strip().startswith("gid://"):
        return locate(text)
    if text in ("True", "False", "None"):
        return {"True": True, "False": False}.get(text)
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError) as error:
        if text.lstrip().startswith(("[", "{")):
            raise CommandError(
                f"{quoted(text)} is not valid JSON: {error}. Use double quotes inside it or, "
                "to pass it as text, around it."
            )
        return text


def _moment(text: str) -> datetime:
    text = text.strip().upper()
    with suppress(ValueError):
        in_full = f"{text} 00:00" if parse_date(text) else text
        # Django 4.0 alone would take the offset in 2030-03-01-05:00 for the time of day.
        if datetime_re.match(in_full) and (found := parse_datetime(in_full)):
            return found
    raise CommandError(
        f"{quoted(text)} is not a time that can be read one way only. "
        "Write it year first, as in '2030-03-01 14:30' or '2030-03-01T14:30+01:00'."
    )
