"""``jobs schedules`` as JSON-ready data, and that data as text."""
from typing import Any, Iterator, Sequence

from django_activejob.management.output import Data, fields_of
from django_activejob.management.terminal import cell, table


def summary(status: Any) -> Data:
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


def lines(schedules: Sequence[Data]) -> Iterator[str]:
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
