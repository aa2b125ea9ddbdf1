"""``jobs schedules``."""
from typing import Any, Iterator, Sequence

from django.core.management.base import CommandError, CommandParser

from django_activejob import operations
from django_activejob.management.actions.base import BY, Action, add_json_option
from django_activejob.management.actions.job_data import Data, fields_of
from django_activejob.management.terminal import cell, table

_CHANGES = {"pause": "Leave out its runs", "resume": "Undo a pause", "run": "Enqueue its job now"}


class Schedules(Action):
    help = "List the recurring jobs, or act on one."

    @classmethod
    def add_arguments(cls, parser: CommandParser) -> None:
        add_json_option(parser)
        changes = parser.add_mutually_exclusive_group()
        for name, text in _CHANGES.items():
            changes.add_argument(
                f"--{name}", metavar="SCHEDULE", help=f"{text}. Takes its id or its job's name."
            )

    def run(self) -> None:
        chosen = None
        for change in _CHANGES:
            if (typed := self.options[change]) is not None:
                self._change(change, chosen := operations.schedule_named(typed))
        shown = (each for each in operations.schedules() if chosen in (None, each.schedule))
        self.print(list(map(_summary, shown)), _lines)

    def _change(self, change: str, schedule: Any) -> None:
        if change == "pause" and not operations.pause_schedule(schedule, BY):
            self.remark("It was paused already.")
        elif change == "resume" and not operations.resume_schedule(schedule, BY):
            self.remark("It was not paused.")
        elif change == "run":
            try:
                operations.run_schedule(schedule, BY)
            except operations.NotEnqueued as error:
                raise CommandError(f"Nothing was enqueued. {error}") from None


def _summary(status: Any) -> Data:
    interval = None if status.cron else status.schedule.timing.length.total_seconds()
    return {
        **fields_of(status, ("id", "job_class", "arguments", "in_words")),
        "cron": status.cron and status.cron.expression,
        "time_zone": status.cron and status.cron.zone,
        "every_seconds": interval,
        **fields_of(status, ("next_at", "is_overdue", "current_state")),
        "is_paused": bool(status.pause),
        "last_outcome": status.record.outcome or None,
        "last_ended_at": fields_of(status.record, ["ended_at"])["ended_at"],
        "last_job_id": status.record.ended_job_id,
        "error": status.record.error or None,
    }


def _lines(schedules: Sequence[Data]) -> Iterator[str]:
    if not schedules:
        yield "There is no schedule. Put @recurring on a job class."
        return
    rows = [[each["id"], _job(each), _when(each), _last(each), _next(each)] for each in schedules]
    yield from table(["ID", "JOB", "WHEN", "LAST OUTCOME", "NEXT RUN"], rows)
    for each in schedules:
        if each["error"]:
            yield f"\n{each['id']} cannot be enqueued: {cell(each['error'])}"


def _job(each: Data) -> str:
    return each["job_class"] + (f"({each['arguments']})" if each["arguments"] else "")


def _when(each: Data) -> str:
    return each["in_words"] + (f" ({each['time_zone']})" if each["cron"] else "")


def _last(each: Data) -> str:
    ended = each["last_outcome"] and f"{each['last_outcome']} {cell(each['last_ended_at'])}"
    current = each["current_state"] and f"one is {each['current_state']}"
    return ", ".join(filter(None, [ended, current])) or "-"


def _next(each: Data) -> str:
    return (
        "paused" if each["is_paused"] else cell(each["next_at"]) + ", overdue" * each["is_overdue"]
    )
