"""Read a job, its arguments and its time from a command line."""
import json
from datetime import datetime
from typing import Any, Sequence

from django.core.management import CommandError
from django.utils.dateparse import parse_date, parse_datetime

from django_activejob.core import registry
from django_activejob.core.job import ApplicationJob
from django_activejob.errors import UnreadableJob
from django_activejob.global_id import locate
from django_activejob.text import did_you_mean, quoted


def job_class(name: str) -> type[ApplicationJob]:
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


def arguments(words: Sequence[str]) -> tuple[list[Any], dict[str, Any]]:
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


def moment(text: str) -> datetime:
    text = text.strip().upper()
    try:
        if found := parse_datetime(f"{text} 00:00" if parse_date(text) else text):
            return found
    except ValueError:
        pass
    raise CommandError(
        f"{quoted(text)} is not a time that can be read one way only. "
        "Write it year first, as in '2030-03-01 14:30' or '2030-03-01T14:30+01:00'."
    )
