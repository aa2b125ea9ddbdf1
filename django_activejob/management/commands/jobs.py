import json
import os
import sys
from typing import Any, Callable, Iterable, Sequence

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import QuerySet

from django_activejob import operations
from django_activejob.adapters import DatabaseAdapter, get_adapter
from django_activejob.core import registry
from django_activejob.errors import ActiveJobError
from django_activejob.management import output, schedules_output, status_output, typed_input
from django_activejob.management.jobs_options import FILTERS, add_actions
from django_activejob.management.progress import shown_progress
from django_activejob.management.tables import require_job_tables
from django_activejob.models import JobRecord, State
from django_activejob.text import counted, did_you_mean, quoted

BY = "manage.py jobs"


class Command(BaseCommand):
    help = "Shows and changes background jobs and their queues."

    def add_arguments(self, parser: CommandParser) -> None:
        add_actions(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        self.options, action = options, options["action"]
        if action != "enqueue":
            require_job_tables()
        try:
            getattr(self, f"handle_{action}")()
            self.stdout.flush()
        except (ActiveJobError, operations.NotFound) as error:
            raise CommandError(error) from error
        except BrokenPipeError:  # Its reader, such as head, has seen enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def handle_status(self) -> None:
        self._print(status := status_output.status(), status_output.status_lines)
        if status["outages"]:
            raise CommandError("A broker did not answer, so the counts are incomplete.")

    def handle_health(self) -> None:
        max_age, queue = self.options["max_age"], self.options["queue"]
        if queue is not None and max_age is None:
            raise CommandError("--queue only narrows --max-age. Give both, or neither.")
        health = operations.health(max_age, queue)
        self._print({"healthy": not health.problems, **health._asdict()}, output.health_lines)
        if health.problems:
            raise CommandError(" ".join(health.problems))

    def handle_list(self) -> None:
        limit, typed = self.options["limit"], self.options["state"]
        records = self._matching(typed).defer("payload", "encoded_result")
        state = typed and operations.state_named(typed)
        records, cancelled = (
            records.order_by(*operations.in_useful_order(state)),
            operations.cancelled_jobs(),
        )
        jobs = [output.summary(each, cancelled) for each in records[: limit + 1 if limit else None]]
        self._print(jobs[:limit] if limit else jobs, output.list_lines)
        if 0 < limit < len(jobs):
            self._remark(f"These are the first {limit}. Raise --limit to see more.")
        self._remark_on_jobs_without_rows(state)

    def handle_show(self) -> None:
        self._print(output.in_full(operations.find(self.options["id"])), output.job_lines)

    def handle_retry(self) -> None:
        self._change(
            "Retry", "Retried", operations.RETRYABLE, operations.can_retry, operations.retry
        )

    def handle_discard(self) -> None:
        self._change(
            "Discard",
            "Discarded",
            operations.DISCARDABLE,
            operations.can_discard,
            operations.discard,
        )

    def handle_cancel(self) -> None:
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

    def handle_pause(self) -> None:
        known = [queue.name for queue in operations.Status().queues]
        for name in self._queues_among(known):
            is_new = operations.pause(name, BY)
            self.stdout.write(
                f"Paused {quoted(name)}." if is_new else f"{quoted(name)} was paused already."
            )
            if doubt := operations.doubt_about(name, known):
                self._remark(doubt)

    def handle_resume(self) -> None:
        paused = list(operations.pauses())
        for name in self._queues_among(paused):
            if operations.resume(name, BY):
                self.stdout.write(f"Resumed {quoted(name)}.")
            else:
                self.stdout.write(
                    f"{quoted(name)} was not paused.{operations.nearest_to(name, paused)}"
                )

    def handle_schedules(self) -> None:
        if (typed := self.options["pause"]) is not None:
            if not operations.pause_schedule(operations.schedule_named(typed), BY):
                self._remark("It was paused already.")
        elif (typed := self.options["resume"]) is not None:
            if not operations.resume_schedule(operations.schedule_named(typed), BY):
                self._remark("It was not paused.")
        elif (typed := self.options["run"]) is not None:
            try:
                operations.run_schedule(operations.schedule_named(typed), BY)
            except operations.NotEnqueued as error:
                raise CommandError(f"Nothing was enqueued. {error}") from None
        chosen = typed and operations.schedule_named(typed)
        shown = (each for each in operations.schedules() if chosen in (None, each.schedule))
        self._print(list(map(schedules_output.summary, shown)), schedules_output.lines)

    def handle_enqueue(self) -> None:
        job_class = typed_input.job_class(self.options["job"])
        if isinstance(get_adapter(job_class), DatabaseAdapter):
            require_job_tables()
        args, kwargs = typed_input.arguments(self.options["arguments"])
        until = self.options["wait_until"]
        job = job_class.set(
            **{name: self.options[name] for name in ("queue", "priority", "wait")},
            wait_until=None if until is None else typed_input.moment(until),
        ).perform_later(*args, **kwargs)
        if job is None:
            raise CommandError(
                f"A callback of {job_class.job_name}, or a twin, kept it from being enqueued."
            )
        data = {"job_id": job.job_id, "job_class": job.job_name, "queue_name": job.queue_name}
        self._print(data, lambda data: [f"Enqueued {job.job_name} {job.job_id} [{job.queue_name}]"])

    def _change(
        self,
        verb: str,
        done: str,
        states: Sequence[str],
        can: Callable[[JobRecord], bool],
        change: Callable[..., int],
    ) -> None:
        records, samples = self._chosen()
        for subject, record in samples:
            if not can(record):
                raise CommandError(
                    f"{subject} {record.state}, so nothing was changed. A job can be "
                    f"{done.lower()} when it is {', '.join(states[:-1])} or {states[-1]}."
                )
        seen, count = operations.Mark.now(), records.count()
        if count and self.options["interactive"]:
            self._confirm(f"{verb} {counted(count, 'job')}?")
        with shown_progress(count) as progress:
            changed = change(records, BY, seen, progress)
        if not count and (job := self.options["job"]):
            names = [cls.job_name.rpartition(".")[2] for cls in registry.all_classes()]
            if job.strip().rpartition(".")[2].lower() not in map(str.lower, names):
                self._remark(f"There is no job class {quoted(job)}.{did_you_mean(job, names)}")
        self.stdout.write(f"{done} {counted(changed, 'job')}.")
        if not self.options["all"] and changed < count:
            raise CommandError(f"{counted(count - changed, 'job')} had moved on meanwhile.")
        if self.options["all"]:
            self._remark_on_jobs_without_rows(samples[0][1].state)

    def _chosen(self) -> tuple[QuerySet, list[tuple[str, JobRecord]]]:
        """The jobs, and records that stand for them, each with the words that name it."""
        ids, given_state = self.options["ids"], self.options["state"]
        has_filter = any(self.options[name] is not None for name in FILTERS)
        if self.options["all"] and not ids:
            state = operations.state_named(State.FAILED if given_state is None else given_state)
            return self._matching(state), [("These jobs are", JobRecord(state=state))]
        if self.options["all"] or has_filter or not ids:
            raise CommandError("Give either job ids, or --all with any filters.")
        records = list(map(operations.find, ids))
        chosen = JobRecord.objects.filter(pk__in=[each.pk for each in records])
        return chosen, [(f"Job {each.job_id} is", each) for each in records]

    def _matching(self, state: str | None) -> QuerySet:
        return operations.matching(
            state, *(self.options[name] for name in ("queue", "job", "error"))
        )

    def _queues_among(self, known: list[str]) -> list[str]:
        given = self.options["queues"]
        typed = [name for name in ",".join(given).split(",") if name.strip()] or given
        return list(dict.fromkeys(operations.queue_named(name, known) for name in typed))

    def _remark_on_jobs_without_rows(self, state: str | None) -> None:
        status = operations.Status()
        for each in (State.QUEUED, State.SCHEDULED, State.RUNNING):
            if state in (None, each) and (count := status.without_a_row(each)):
                self._remark(f"Left out, having no row: {counted(count, f'{each} job')}.")
        for problem in status.outages() if state in (None, State.QUEUED, State.SCHEDULED) else ():
            self._remark(problem.text)

    def _remark(self, text: str) -> None:
        self.stderr.write(text, str)

    def _confirm(self, question: str) -> None:
        try:
            self.stderr.write(f"{question} [y/N] ", str, ending="")  # The output may go to a file.
            self.stderr.flush()
            answer = input()
        except (EOFError, KeyboardInterrupt):
            raise CommandError("Nobody answered, so nothing was changed. Add --no-input.") from None
        if answer.strip().lower() not in ("y", "yes"):
            raise CommandError("Nothing was changed.")

    def _print(self, data: Any, as_lines: Callable[[Any], Iterable[str]]) -> None:
        if self.options["json"]:
            self.stdout.write(json.dumps(data, cls=DjangoJSONEncoder, indent=2))
        else:
            self.stdout.write("\n".join(as_lines(data)))
