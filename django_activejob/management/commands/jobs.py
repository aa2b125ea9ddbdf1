import os
import sys
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from django_activejob import operations
from django_activejob.errors import ActiveJobError
from django_activejob.management.actions import ACTIONS
from django_activejob.management.job_tables import require_job_tables
from django_activejob.management.parsing import ActionParser
from django_activejob.worker.logs import escape_what_stdout_cannot_encode


class Command(BaseCommand):
    help = "Shows and changes background jobs and their queues."

    def add_arguments(self, parser: CommandParser) -> None:
        subparsers = parser.add_subparsers(
            dest="action", required=True, metavar="ACTION", parser_class=ActionParser
        )
        for name, action in ACTIONS.items():
            its_parser = subparsers.add_parser(name, help=action.help, description=action.help)
            its_parser.called_from_command_line = parser.called_from_command_line
            action.add_arguments(its_parser)

    def handle(self, *args: Any, **options: Any) -> None:
        escape_what_stdout_cannot_encode()
        action = ACTIONS[options["action"]](self, options)
        if action.needs_job_tables:
            require_job_tables()
        try:
            action.run()
            self.stdout.flush()
        except (ActiveJobError, operations.NotFound) as error:
            raise CommandError(error) from error
        except BrokenPipeError:  # Its reader, such as head, has seen enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
