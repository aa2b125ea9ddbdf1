"""``jobs cancel``."""
from django.core.management.base import CommandError, CommandParser

from django_activejob import operations
from django_activejob.management.actions.base import BY, Action
from django_activejob.text import counted


class Cancel(Action):
    help = "Stop running jobs, and discard them."

    @classmethod
    def add_arguments(cls, parser: CommandParser) -> None:
        parser.add_argument("ids", nargs="+", metavar="ID")

    def run(self) -> None:
        job_ids = list(dict.fromkeys(map(operations.job_id_in, self.options["ids"])))
        running = operations.cancellable(job_ids)
        for job_id in job_ids:
            if job_id not in running:
                raise CommandError(
                    f"Job {job_id} is {operations.find(job_id).state}, so nothing was changed. "
                    "Only a running job can be cancelled. Discard one that waits."
                )
        count = sum(operations.cancel(job_id, BY) for job_id in job_ids)
        self.stdout.write(f"Cancelling {counted(count, 'job')}.")
        if count < len(job_ids):
            raise CommandError(f"{counted(len(job_ids) - count, 'job')} had finished meanwhile.")
