"""``jobs pause`` and ``jobs resume``."""
from django.core.management.base import CommandParser

from django_activejob import operations
from django_activejob.management.actions.base import BY, Action
from django_activejob.management.parsing import comma_separated
from django_activejob.text import quoted


class _QueueAction(Action):
    @classmethod
    def add_arguments(cls, parser: CommandParser) -> None:
        parser.add_argument("queues", nargs="+", metavar="QUEUE")

    def queues_among(self, known: list[str]) -> list[str]:
        typed = comma_separated(",".join(self.options["queues"]))
        return list(dict.fromkeys(operations.queue_named(name, known) for name in typed))


class Pause(_QueueAction):
    help = "Start no job from these queues."

    def run(self) -> None:
        known = [queue.name for queue in operations.Status().queues]
        for name in self.queues_among(known):
            if operations.pause(name, BY):
                self.stdout.write(f"Paused {quoted(name)}.")
            else:
                self.stdout.write(f"{quoted(name)} was paused already.")
            if doubt := operations.doubt_about(name, known):
                self.remark(doubt)


class Resume(_QueueAction):
    help = "Undo a pause."

    def run(self) -> None:
        paused = list(operations.pauses())
        for name in self.queues_among(paused):
            if operations.resume(name, BY):
                self.stdout.write(f"Resumed {quoted(name)}.")
            else:
                hint = operations.nearest_to(name, paused)
                self.stdout.write(f"{quoted(name)} was not paused.{hint}")
