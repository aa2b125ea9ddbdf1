"""The jobs that ``AdapterContract`` runs. They report in a file, which any process can reach."""
import enum
import time
import uuid
from dataclasses import dataclass
from datetime import date, datetime
from datetime import time as time_of_day
from datetime import timedelta
from datetime import timezone as tz
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from django.utils import timezone, translation

from django_activejob import ApplicationJob, retry_on
from django_activejob.models import JobRecord, State


class Colour(enum.Enum):
    RED = 1


class Point(NamedTuple):
    x: int


@dataclass
class Box:
    content: Any


def one_of_each_type() -> list[Any]:
    moment = datetime(2022, 10, 30, 2, 30, 0, 1, ZoneInfo("Europe/Berlin"), fold=1)
    return [
        *(None, True, 2**70, 1e22, -0.0, float("inf"), "Zoë 🎉\0\n", "\ud800", b"\xff\0"),
        *([1, [2]], (1, 2), {1}, frozenset({2}), {"b": 1, "a": {(1, 2): None}}, range(1, 9, 2)),
        *(Decimal("1.50"), uuid.UUID(int=7), Path("/a/b"), Colour.RED, State.FAILED),
        *(date(2022, 6, 1), time_of_day(1, 2, 3), moment, moment.astimezone(tz.utc)),
        *(timedelta(days=1, microseconds=1), Point(1), Box([Point(2)]), JobRecord),
    ]


def report(log: Path, line: object) -> None:
    with log.open("a") as file:
        file.write(f"{line}\n")


class Report(ApplicationJob):
    def perform(self, log: Path, line: object) -> None:
        report(log, line)


class ReportAll(ApplicationJob):
    def perform(self, log: Path, *args: Any, **kwargs: Any) -> None:
        context = translation.get_language(), timezone.get_current_timezone_name(), self.metadata
        report(log, ascii((args, kwargs, *context)))


class ReportQueue(ApplicationJob):
    def perform(self, log: Path) -> None:
        report(log, self.queue_name)


class ReportTime(ApplicationJob):
    def perform(self, log: Path) -> None:
        report(log, time.time())


class Tracked(Report):
    track_status = True

    def perform(self, log: Path, line: object) -> Any:
        super().perform(log, line)
        return line


class Fail(Report):
    """Until the log has the line "mended"."""

    def perform(self, log: Path, line: object) -> None:
        super().perform(log, line)
        if "mended" not in log.read_text():
            raise RuntimeError(line)


# The first wait is long enough to be seen, and the second too short to be.
@retry_on(RuntimeError, wait=lambda executions: 3600 if executions == 1 else 0, attempts=3)
class FailThreeTimes(Fail):
    pass
