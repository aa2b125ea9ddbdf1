import os
from typing import Any

from django.core.checks import Tags
from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand, CommandError, CommandParser

from django_activejob.core.queues import QueuePattern
from django_activejob.management.job_tables import require_job_tables
from django_activejob.management.parsing import comma_separated, number
from django_activejob.models.base import job_connection
from django_activejob.worker import reloading
from django_activejob.worker.logs import print_job_log
from django_activejob.worker.options import MOST_PROCESSES_BY_DEFAULT, Options, default_processes
from django_activejob.worker.supervisor.supervisor import CannotStart, Supervisor


class Command(BaseCommand):
    help = "Runs background jobs until it is stopped."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--queues",
            help="The queues to serve, most urgent first, such as 'urgent,default,mail*'. "
            "The default is all of them.",
        )
        parser.add_argument(
            "--processes",
            type=number(int, 1, 1024),
            default=default_processes(),
            help=f"The default is one a core, {MOST_PROCESSES_BY_DEFAULT} at most.",
        )
        parser.add_argument(
            "--threads",
            type=number(int, 1, 1024),
            default=1,
            help="Jobs that each process runs at once. More than 1 needs thread-safe jobs.",
        )
        parser.add_argument("--burst", action="store_true", help="Exit when no job is due.")
        parser.add_argument(
            "--shutdown-timeout",
            type=number(float, 0, 86400),
            default=25,
            metavar="SECONDS",
            help="How long running jobs may take to end after SIGTERM or Ctrl-C. Default: 25.",
        )
        parser.add_argument(
            "--max-memory",
            type=number(int, 1, 10**7),
            metavar="MB",
            help="Replace a process, between jobs, once it has used more than this.",
        )
        parser.add_argument(
            "--dispatch-only",
            action="store_true",
            help="Run no job: only hand due ones to their brokers, and clean up. For use beside "
            "your own rqworker or celery worker.",
        )
        parser.add_argument(
            "--reload", action="store_true", help="Restart when code changes. For development."
        )

    def handle(self, *args: Any, **options: Any) -> None:
        if options["dispatch_only"] and options["queues"] is not None:
            raise CommandError("--dispatch-only dispatches for all queues. Leave out --queues.")
        chosen = Options(
            queues=() if options["dispatch_only"] else self._queues(options["queues"]),
            processes=options["processes"],
            threads=options["threads"],
            burst=options["burst"],
            shutdown_timeout=options["shutdown_timeout"],
            max_memory=options["max_memory"],
            verbosity=options["verbosity"],
        )
        if chosen.max_memory and os.name != "posix":
            raise CommandError("--max-memory works only on Linux, macOS and their kin.")
        if options["reload"] and chosen.burst:
            raise CommandError("--reload never exits, and --burst does. Give one of them.")
        print_job_log(chosen.verbosity)
        if options["reload"] and not reloading.is_under_reloader():
            reloading.Reloader().run()
            return
        try:
            self._serve(chosen, skip_checks=options.get("skip_checks", False))
        except (CannotStart, ImproperlyConfigured) as error:
            raise CommandError(error) from None

    def _serve(self, options: Options, skip_checks: bool) -> None:
        connection = job_connection()
        if connection.vendor == "sqlite" and connection.is_in_memory_db():
            raise CommandError("Worker processes cannot share an in-memory database. Use a file.")
        require_job_tables()
        if not skip_checks:
            self.check(tags=[Tags.database], databases=[connection.alias])
        Supervisor(options).run()

    def _queues(self, text: str | None) -> tuple[str, ...]:
        if text is None:
            return ("*",)
        try:
            return tuple(dict.fromkeys(QueuePattern(name).text for name in comma_separated(text)))
        except ValueError as error:
            raise CommandError(f"A name in --queues {error}") from None
