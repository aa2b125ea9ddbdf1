"""Any order of claims, results, stops and crashes, through the backend that the worker uses."""
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from django_activejob import perform_all_later
from django_activejob.adapters.connections.between_jobs import ThreadConnections
from django_activejob.adapters.fetching.all_sources import Backend
from django_activejob.adapters.fetching.worker_exit import WorkerExit
from django_activejob.adapters.monitoring.run_counts import Tally
from django_activejob.adapters.running.delivery import Runner
from django_activejob.models import JobRecord
from tests.sample.jobs import Noop
from tests.support.project import states

JOBS = 5
STEPS = st.tuples(
    st.sampled_from(["finish", "release", "stop", "crash", "crash", "vanish"]),
    st.integers(1, JOBS),
)


def test_each_job_ends_once_and_fails_only_after_three_deaths_alone(project):
    backend, runner = Backend(["*"]), Runner.for_this_thread(ThreadConnections(), Tally(), bool)

    @settings(max_examples=30)
    @given(st.lists(STEPS, max_size=12))
    def check(steps):
        JobRecord.objects.all().delete()
        perform_all_later(Noop() for _ in range(JOBS))
        suspected, deaths_alone = set(), Counter()

        for worker, (step, size) in enumerate(steps + [("finish", JOBS)] * JOBS, start=1):
            queue = backend.queue_of(worker)
            claims = queue.fetch_suspect() or queue.fetch(size)
            tickets = [claim.ticket for _, claim in claims]
            assert len(claims) == 1 or suspected.isdisjoint(tickets)
            results = [(source, source.run(claim, runner)) for source, claim in claims]
            if step == "release":
                queue.release(keep=())
            elif step != "finish":
                running = frozenset(tickets[:2] if step == "crash" else ())
                assert backend.recover(WorkerExit(worker, step != "stop", running))
                blamed = () if step == "stop" else running or tickets
                suspected.update(blamed)
                deaths_alone.update(blamed if len(blamed) == 1 else ())
            queue.acknowledge(results)  # Too late, unless the step is "finish".

        assert states().keys() <= {"finished", "failed"}
        for record in JobRecord.objects.all():
            assert record.executions == 1
            assert (record.state == "failed") == (deaths_alone[record.pk] >= 3)

    check()
