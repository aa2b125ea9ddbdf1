"""``jobs retry``, ``jobs resend`` and ``jobs discard``."""
from typing import Callable, Sequence

from django.core.management.base import CommandError, CommandParser
from django.db.models import QuerySet

from django_activejob import operations
from django_activejob.core import registry
from django_activejob.management.actions import filters
from django_activejob.management.actions.base import BY, Action
from django_activejob.management.progress import shown_progress
from django_activejob.models import JobRecord, State
from django_activejob.text import counted, did_you_mean, quoted


class _Change(Action):
    verb: str
    done: str
    states: Sequence[str]
    default_state = State.FAILED
    is_allowed: Callable[..., bool]
    change: Callable[..., int]

    @classmethod
    def add_arguments(cls, parser: CommandParser) -> None:
        filters.add_filters(parser)
        parser.add_argument("ids", nargs="*", metavar="ID")
        parser.add_argument(
            "--all",
            action="store_true",
            help=f"All that match. --state defaults to {cls.default_state}.",
        )
        parser.add_argument(
            "--no-input", "--noinput", dest="interactive", action="store_false", help="Don't ask."
        )

    def run(self) -> None:
        ids, is_for_all = self.options["ids"], self.options["all"]
        has_filter = any(self.options[name] is not None for name in filters.FILTERS)
        if is_for_all and not ids:
            self._change_all()
        elif ids and not (is_for_all or has_filter):
            self._change_each(list(map(operations.find, ids)))
        else:
            raise CommandError("Give either job ids, or --all with any filters.")

    def _change_all(self) -> None:
        typed = self.options["state"]
        state = operations.state_named(self.default_state if typed is None else typed)
        records = filters.matching({**self.options, "state": state})
        self._require_allowed("These jobs are", JobRecord(state=state))
        count, _ = self._ask_and_change(records)
        if not count and self.options["job"]:
            self._remark_if_unknown(self.options["job"])
        for text in filters.remarks_on_jobs_without_rows(state):
            self.remark(text)

    def _change_each(self, records: list[JobRecord]) -> None:
        for record in records:
            self._require_allowed(f"Job {record.job_id} is", record)
        chosen = JobRecord.objects.filter(pk__in=[record.pk for record in records])
        count, changed = self._ask_and_change(chosen)
        if changed < count:
            raise CommandError(f"{counted(count - changed, 'job')} had moved on meanwhile.")

    def _require_allowed(self, subject: str, record: JobRecord) -> None:
        if not self.is_allowed(record):
            *others, last = self.states
            states = f"{', '.join(others)} or {last}" if others else last
            raise CommandError(
                f"{subject} {record.state}, so nothing was changed. A job can be "
                f"{self.done.lower()} when it is {states}."
            )

    def _ask_and_change(self, records: QuerySet) -> tuple[int, int]:
        """Returns how many there were, and how many it changed."""
        seen, count = operations.Mark.now(), records.count()
        if count and self.options["interactive"]:
            self._confirm(f"{self.verb} {counted(count, 'job')}?")
        with shown_progress(count) as progress:
            changed = self.change(records, BY, seen, progress)
        self.stdout.write(f"{self.done} {counted(changed, 'job')}.")
        return count, changed

    def _confirm(self, question: str) -> None:
        try:
            self.remark(f"{question} [y/N] ", ending="")
            self.stderr.flush()
            answer = input()
        except (EOFError, KeyboardInterrupt, RuntimeError):  # The last if stdin is closed.
            raise CommandError("Nobody answered, so nothing was changed. Add --no-input.") from None
        if answer.strip().lower() not in ("y", "yes"):
            raise CommandError("Nothing was changed.")

    def _remark_if_unknown(self, job: str) -> None:
        names = [cls.job_name.rpartition(".")[2] for cls in registry.all_classes()]
        if job.strip().rpartition(".")[2].lower() not in map(str.lower, names):
            self.remark(f"There is no job class {quoted(job)}.{did_you_mean(job, names)}")


class Retry(_Change):
    help = "Run jobs now."
    verb, done, states = "Retry", "Retried", operations.RETRYABLE
    is_allowed = staticmethod(operations.can_retry)
    change = staticmethod(operations.retry)


class Resend(_Change):
    help = "Send queued jobs again, after their broker has lost them or has been replaced."
    verb, done, states, default_state = "Resend", "Resent", [State.QUEUED], State.QUEUED
    is_allowed = staticmethod(lambda record: record.state == State.QUEUED)
    change = staticmethod(operations.resend)


class Discard(_Change):
    help = "Keep jobs from running."
    verb, done, states = "Discard", "Discarded", operations.DISCARDABLE
    is_allowed = staticmethod(operations.can_discard)
    change = staticmethod(operations.discard)
