"""A real Celery worker, for ``runjobs`` to supervise."""
import os
from typing import Any, Callable, Sequence

from celery import bootsteps, signals
from celery.worker import state

from django_activejob.adapters.celery import task  # noqa: F401 (the worker has to know it)
from django_activejob.adapters.celery.app import project_app
from django_activejob.adapters.celery.queues import declared_queues, known_queues, name_in
from django_activejob.core.queues import QueuePattern


class CeleryConsumer:
    def __init__(self) -> None:
        self._app = project_app()
        self._consumer: Any = None
        self._connection: Any = None
        self.served: frozenset[str] = frozenset()  # Another thread may add to it.
        self.has_heard_stop = False

    def __str__(self) -> str:
        return f"the Celery app {self._app.main!r}"

    # For the supervisor.

    def queues(self, patterns: Sequence[QueuePattern]) -> frozenset[str]:
        known = known_queues()
        known.update(each.text for each in patterns if not each.has_wildcard)
        declared = declared_queues(self._app)
        if not self._app.conf.task_create_missing_queues:
            known = {name for name in known if name_in(self._app, name) in declared}
        ours = (
            name_in(self._app, name) for each in patterns for name in known if each.matches(name)
        )
        theirs = (
            name for each in patterns for name in declared if each.matches_a_brokers_own(name)
        )
        return frozenset([*ours, *theirs])

    # For its own process.

    def work(
        self,
        concurrency: int,
        max_memory: int | None,
        print_logs: Callable[..., None],
    ) -> None:
        """Until SIGTERM. Needs the main thread."""
        self._app.steps["consumer"].add(self._step_that_follows_the_queues())
        # Celery sets Django up again, which resets logging. With a receiver, it does no more.
        signals.setup_logging.connect(lambda **kwargs: print_logs("celery", "kombu"), weak=False)
        signals.worker_ready.connect(self._note_ready)
        signals.worker_shutting_down.connect(self._note_stop)
        self._app.conf.broker_connection_max_retries = None
        arguments = [
            f"--hostname=runjobs.{os.getpid()}@%h",
            f"--queues={','.join(sorted(self.served))}",
            f"--concurrency={concurrency}",
            *([f"--max-memory-per-child={max_memory * 1024}"] if max_memory else []),
            "--without-gossip",
            "--without-mingle",
        ]
        self._app.worker_main(["--quiet", "worker", *arguments])

    @property
    def is_consuming(self) -> bool:
        connection = self._consumer and self._consumer.connection
        return bool(connection and connection.connected)

    def backlog(self) -> int:
        """Its jobs, and those that wait for it. At least one if the broker cannot say."""
        try:
            self._connection = self._connection or self._app.connection_for_read()
            channel = self._connection.default_channel
            bound = (self._app.amqp.queues[name].bind(channel) for name in self.served)
            waiting = sum(queue.queue_declare().message_count for queue in bound)
        except Exception:
            self._connection, waiting = None, 1
        return waiting + len(state.reserved_requests)

    def _step_that_follows_the_queues(self) -> type:
        def take_up_new_ones(consumer: Any) -> None:
            for name in self.served:
                if consumer.task_consumer and not consumer.task_consumer.consuming_from(name):
                    consumer.add_task_queue(self._app.amqp.queues[name].name)

        class FollowTheQueues(bootsteps.StartStopStep):
            requires = ("celery.worker.consumer.tasks:Tasks",)

            def start(self, consumer: Any) -> None:
                """After each reconnection too, which clears the timer."""
                consumer.timer.call_repeatedly(
                    0.25, consumer.call_soon, [take_up_new_ones, consumer]
                )

        return FollowTheQueues

    def _note_ready(self, sender: Any, **kwargs: Any) -> None:
        self._consumer = sender

    def _note_stop(self, **kwargs: Any) -> None:
        self.has_heard_stop = True
