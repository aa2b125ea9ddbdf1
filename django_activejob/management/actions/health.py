"""``jobs health``."""
from typing import Iterator

from django.core.management.base import CommandError, CommandParser

from django_activejob import operations
from django_activejob.management.actions.base import Action, add_json_option
from django_activejob.management.actions.job_data import Data
from django_activejob.management.parsing import number
from django_activejob.text import counted


class Health(Action):
    help = "Exit with 0 only if a worker on this host is fetching."

    @classmethod
    def add_arguments(cls, parser: CommandParser) -> None:
        add_json_option(parser)
        parser.add_argument(
            "--max-age",
            type=number(float, 0, 10**9),
            metavar="SECONDS",
            help="Also fail if a job has been due for longer than this.",
        )
        parser.add_argument("--queue", help="Apply --max-age to this queue alone.")

    def run(self) -> None:
        max_age, queue = self.options["max_age"], self.options["queue"]
        if queue is not None and max_age is None:
            raise CommandError("--queue only narrows --max-age. Give both, or neither.")
        health = operations.health(max_age, queue)
        self.print({"healthy": not health.problems, **health._asdict()}, _lines)
        if health.problems:
            raise CommandError(" ".join(health.problems))


def _lines(data: Data) -> Iterator[str]:
    processes = counted(data["fetching_processes"], "process", "processes")
    yield f"Healthy: {processes} fetching on this host." if data["healthy"] else "Unhealthy."
    if data["warning"]:
        yield data["warning"]
