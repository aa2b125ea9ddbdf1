"""The tests that every adapter with a queue has to pass."""
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, Callable, ContextManager, Iterator

from django import db
from django.db import transaction
from django.utils import timezone, translation

from django_activejob import conf, perform_all_later
from django_activejob.adapters import BrokerAdapter, get_adapter
from django_activejob.core.queues import with_prefix


class AdapterContract:
    """Mix it into a test class whose ``QUEUE_ADAPTER`` is the adapter, and write ``consumer``::

        @override_settings(QUEUE_ADAPTER=ListAdapter)
        class ListAdapterTests(AdapterContract, TransactionTestCase):
            @contextmanager
            def consumer(self): ...

    The consumer has to share this host's files and the tests' database, in which writes commit.
    """

    other_queue = "other"  # The consumer serves this, and "default".
    consumer_dispatches = False  # Otherwise the tests do that, as ``runjobs`` would.
    patience = 30.0

    def consumer(self) -> ContextManager[object]:
        """While this is open, the adapter's jobs are run."""
        raise NotImplementedError(f"{type(self).__name__} needs a consumer() context manager.")

    def test_arguments_language_zone_and_metadata_arrive_intact(self) -> None:
        with self._running() as run:
            waiting = run.jobs.Tracked.set(wait=3600).perform_later(run.log, "never")
            args = (*run.jobs.one_of_each_type(), run.record(waiting), run.jobs.Report(run.log, 1))
            kwargs, metadata = {"key": {"nested": args}}, {"trace": (1, "a")}
            with translation.override("pt-br"), timezone.override("Asia/Tokyo"):
                run.jobs.ReportAll.set(metadata=metadata).perform_later(run.log, *args, **kwargs)

            run.expect([ascii((args, kwargs, "pt-br", "Asia/Tokyo", metadata))])

    def test_jobs_run_once_each_on_their_queues_and_in_bulk(self) -> None:
        with self._running() as run:
            job = run.jobs.ReportQueue.set(queue=self.other_queue).perform_later(run.log)
            count = perform_all_later(run.jobs.Report(run.log, n) for n in range(120))

            run.expect([with_prefix(self.other_queue), *map(str, range(120))])
            _require((count, bool(job.provider_job_id)), (120, True))
            if isinstance(get_adapter(), BrokerAdapter):
                _require(run.records.count(), 0)

    def test_a_job_that_waits_runs_once_and_never_early(self) -> None:
        with self._running() as run:
            run.jobs.Report.set(wait=3600).perform_later(run.log, "too early")
            job = run.jobs.ReportTime.set(wait=1.5).perform_later(run.log)

            run.expect([ran_at := run.wait_until(run.lines)[0]])
            _require(float(ran_at) >= job.scheduled_at.timestamp(), True)

    def test_only_rules_retry_and_a_person_can_retry_and_discard(self) -> None:
        with self._running() as run:
            thrice = run.jobs.FailThreeTimes.perform_later(run.log, "thrice")
            once = run.jobs.Fail.perform_later(run.log, "once")
            dropped = run.jobs.FailThreeTimes.perform_later(run.log, "dropped")
            for job, state in [(thrice, "retrying"), (once, "failed"), (dropped, "retrying")]:
                run.wait_for(job, state)

            _require(run.operations.discard(run.rows(dropped), "a test"), 1)
            _require(run.operations.retry(run.rows(thrice), "a test"), 1)
            _require(run.wait_for(thrice, "failed").attempts.count(), 3)
            run.jobs.report(run.log, "mended")
            _require(run.operations.retry(run.rows(once), "a test"), 1)

            _require(run.wait_for(once, "finished").executions, 2)
            run.expect(["thrice"] * 3 + ["once"] * 2 + ["dropped", "mended"])
            _require(run.record(dropped).state, "discarded")

    def test_a_job_runs_if_and_only_if_its_transaction_commits(self) -> None:
        alias = conf.get("DATABASE")
        with self._running() as run:

            def enqueue(name: str) -> list[str]:
                run.jobs.Report.perform_later(run.log, name)
                perform_all_later(run.jobs.Report(run.log, f"{name} {n}") for n in (1, 2))
                return [name, f"{name} 1", f"{name} 2"]

            with transaction.atomic(alias):
                expected = enqueue("caller died")
                db.connections[alias].run_on_commit.clear()  # It gets no further than its commit.
            with transaction.atomic(alias):
                enqueue("rolled back")
                transaction.set_rollback(True, alias)
            with transaction.atomic(alias):
                expected += enqueue("committed")
                with transaction.atomic(alias):
                    enqueue("savepoint rolled back")
                    transaction.set_rollback(True, alias)
                savepoint = transaction.savepoint(alias)
                enqueue("savepoint rolled back by hand")
                transaction.savepoint_rollback(savepoint, alias)
                with transaction.atomic(alias):
                    expected += enqueue("savepoint kept")

            run.expect(expected)
            if isinstance(get_adapter(), BrokerAdapter):
                run.wait_until(lambda: not run.records.exists())

    def test_a_sender_that_stalls_after_sending_does_not_overwrite_the_result(self) -> None:
        with self._running() as run:
            job = run.jobs.Tracked(run.log, "result")

            def stall(execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
                if sql.startswith(("UPDATE", "DELETE")):
                    run.wait_for(job, "finished")
                return execute(sql, *rest)

            with db.connections[conf.get("DATABASE")].execute_wrapper(stall):
                job.perform_later()

            run.expect(["result"])
            _require(run.wait_for(job, "finished").result, "result")

    @contextmanager
    def _running(self) -> Iterator["_Run"]:
        with ExitStack() as stack:
            run = _Run(Path(stack.enter_context(tempfile.TemporaryDirectory())), self.patience)
            stack.enter_context(self.consumer())
            if not self.consumer_dispatches:
                stack.enter_context(_dispatching())
            yield run


class _Run:
    """One test's view of its jobs. The imports are late, since they need the apps loaded."""

    def __init__(self, folder: Path, patience: float) -> None:
        self.jobs = import_module("django_activejob.testing.contract_jobs")
        self.operations = import_module("django_activejob.operations")
        self.records = self.jobs.JobRecord.objects
        self.log, self._patience = folder / "log", patience
        self.log.touch()

    def lines(self) -> list[str]:
        return self.log.read_text().splitlines()

    def expect(self, lines: list[str]) -> None:
        """These and no others, by the time that a later job has run too."""
        with suppress(AssertionError):
            self.wait_until(lambda: len(self.lines()) >= len(lines))
        self.jobs.Report.perform_later(self.log, "the end")
        self.wait_until(lambda: "the end" in self.lines())
        _require(sorted(self.lines()), sorted([*lines, "the end"]))

    def rows(self, job: Any) -> Any:
        return self.records.filter(job_id=job.job_id)

    def record(self, job: Any) -> Any:
        return self.rows(job).get()

    def wait_for(self, job: Any, state: str) -> Any:
        return self.wait_until(lambda: self.rows(job).filter(state=state).first())

    def wait_until(self, condition: Callable[[], Any]) -> Any:
        give_up_at = time.monotonic() + self._patience
        while not (value := condition()):
            if time.monotonic() > give_up_at:
                rows = list(self.records.values_list("job_class", "state", "error_message")[:20])
                raise AssertionError(f"Gave up waiting. Log: {self.lines()[:20]}. Rows: {rows}.")
            time.sleep(0.02)
        return value


@contextmanager
def _dispatching() -> Iterator[None]:
    dispatcher = import_module("django_activejob.adapters.sending.dispatcher").Dispatcher()
    is_over = threading.Event()

    def dispatch() -> None:
        while not is_over.wait(0.05):
            with suppress(db.OperationalError):
                dispatcher.dispatch()
        db.connections.close_all()

    (thread := threading.Thread(target=dispatch)).start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


def _require(found: object, expected: object) -> None:
    if found != expected:
        raise AssertionError(f"Expected {expected!r}, but found {found!r}.")
