"""What all the actions share."""
import json
from typing import Any, Callable, Iterable

from django.core.management.base import BaseCommand, CommandParser
from django.core.serializers.json import DjangoJSONEncoder

BY = "manage.py jobs"  # Who the log says has made a change.


class Action:
    help: str
    needs_job_tables = True

    def __init__(self, command: BaseCommand, options: dict[str, Any]) -> None:
        self.stdout, self.stderr, self.options = command.stdout, command.stderr, options

    @classmethod
    def add_arguments(cls, parser: CommandParser) -> None:
        raise NotImplementedError

    def run(self) -> None:
        raise NotImplementedError

    def remark(self, text: str, ending: str = "\n") -> None:
        """Apart from the output, which may go to a file, and not in an error's colour."""
        self.stderr.write(text, str, ending)

    def print(self, data: Any, as_lines: Callable[[Any], Iterable[str]]) -> None:
        """For an action that has called ``add_json_option``."""
        if self.options["json"]:
            self.stdout.write(json.dumps(data, cls=DjangoJSONEncoder, indent=2))
        else:
            self.stdout.write("\n".join(as_lines(data)))


def add_json_option(parser: CommandParser) -> None:
    parser.add_argument("--json", action="store_true", help="Print JSON.")
