"""The rq adapter, beside django-rq's own workers, jobs and pages."""
import signal
import time
from datetime import timedelta

import pytest
from rq import Queue, Retry, Worker, get_current_job
from rq.job import Job

from django_activejob import ApplicationJob, EnqueueError
from django_activejob.models import JobRecord
from tests.sample.jobs import Echo, Hold, Noop, Note, Raise, RaiseTwice
from tests.sample.unruly import Poison, die
from tests.support import ledger
from tests.support.project import jobs_command, make_due, record_of, wait_for_states
from tests.support.servers import Redis
from tests.support.waiting import wait_until


class TellsItsLimit(ApplicationJob):
    def perform(self):
        ledger.write("limited" if 0 < signal.alarm(0) < 10**9 else "unlimited")


def native(text):
    ledger.write([text, get_current_job().origin])
    return text.upper()


def fails():
    ledger.write("failed")
    raise ValueError("native trouble")


def holds():
    Hold().perform()


def spins():
    while True:
        time.sleep(0.01)


def faulty_handler(job, *exc_info):
    raise RuntimeError("in the handler")


class Sentinel(Redis):
    def __init__(self, master):
        super().__init__()
        self._master = master

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}"

    def command(self):
        (config := self.folder / "sentinel.conf").write_text(
            f"bind 127.0.0.1\nport {self.port}\n"
            f"sentinel monitor jobs 127.0.0.1 {self._master.port} 1\n"
            f"sentinel auth-pass jobs {self._master.password}\n"
        )
        config.chmod(0o666)  # It writes there.
        return [self.executable, config, "--sentinel"]


@pytest.fixture
def project(project, redis_server):
    return project.use("rq", redis_server)


@pytest.fixture
def queue(project):
    return Queue("default", connection=project.redis)


@pytest.mark.parametrize("worker_class", ["rq.Worker", "rq.SimpleWorker"])
def test_an_unchanged_rqworker_runs_our_jobs_with_no_time_limit(project, queue, worker_class):
    retried, tracked = RaiseTwice.perform_later(), Echo.set(wait=0.001).perform_later(7)
    TellsItsLimit.perform_later()
    queue.enqueue(native, "a")
    project.manage("rqworker", "default", f"--worker-class={worker_class}")
    project.start_worker("--dispatch-only")

    wait_for_states(retrying=1, finished=2)
    make_due()
    wait_for_states(failed=1, finished=2)

    assert (record_of(retried).attempts.count(), record_of(tracked).result) == (2, 7)
    assert ledger.read() == ["ran", "unlimited", ["a", "default"], "ran"]
    assert queue.failed_job_registry.count == 0


def test_a_job_that_kills_rqworkers_horse_comes_back_and_then_fails(project, queue):
    job = Poison.perform_later()
    project.manage("rqworker", "default")
    project.start_worker("--dispatch-only")

    wait_for_states(failed=1)

    assert ledger.read() == ["poison"] * 4 + ["WorkerCrashed"]
    assert record_of(job).error_class.endswith("WorkerCrashed")
    assert queue.failed_job_registry.count == 0


def test_a_job_whose_message_was_lost_with_its_consumer_can_be_discarded_and_retried(project):
    class_ = "--worker-class=rq.SimpleWorker"
    job = Raise.perform_later()
    project.manage("rqworker", "default", class_, "--burst").succeed()
    JobRecord.objects.update(state="running", worker=JobRecord.ELSEWHERE)
    ledger.write("mended")

    for action in ("discard", "retry"):
        jobs_command(action, job.job_id, "--no-input")
    project.drain()

    assert record_of(job).state == "finished"


@pytest.mark.parametrize("threads", [1, 3])
def test_rqs_own_jobs_run_under_runjobs_as_they_do_under_rq(project, queue, threads):
    first = queue.enqueue(native, "first")
    dependent = queue.enqueue(native, "dependent", depends_on=first)
    scheduled = queue.enqueue_in(timedelta(seconds=1), native, "scheduled")
    failing = queue.enqueue(fails, retry=Retry(max=1, interval=1))
    slow = [queue.enqueue(spins, job_timeout=1) for _ in range(threads)]
    Note.perform_later("ours")

    worker = project.start_worker(f"--threads={threads}")
    wait_until(lambda: all(each.is_finished for each in (first, dependent, scheduled)))
    wait_until(lambda: queue.failed_job_registry.count == 1 + threads)

    def fresh(job):
        return Job.fetch(job.id, project.redis)

    assert fresh(dependent).result == "DEPENDENT" and "native trouble" in fresh(failing).exc_info
    assert all("JobTimeoutException" in fresh(each).exc_info for each in slow)
    assert (ledger.read().count("failed"), ledger.read().count("ours")) == (2, 1)
    assert not JobRecord.objects.exists() and "Worker process" not in worker.output


def test_rqs_own_job_is_failed_when_it_kills_its_process_and_put_back_by_a_stop(project, queue):
    killer, held = queue.enqueue(die, "kill"), queue.enqueue(holds)
    worker = project.start_worker("--shutdown-timeout=0")
    ledger.wait_for("held started")

    worker.signal(signal.SIGTERM)
    worker.succeed()

    assert queue.failed_job_registry.get_job_ids() == [killer.id]
    assert (queue.job_ids, held.get_status()) == ([held.id], "queued")


def test_rqs_own_jobs_that_rq_cannot_read_or_end_fail_and_stop_no_process(project, queue):
    project.configure(RQ_EXCEPTION_HANDLERS=[f"{__name__}.faulty_handler"])
    queued, abandoned, no_callback = (queue.enqueue(fails) for _ in range(3))
    remains, scheduled = (queue.enqueue_in(timedelta(), fails) for _ in range(2))
    queue.remove(abandoned)
    project.redis.zadd(queue.started_job_registry.key, {abandoned.id: 1})
    project.redis.hset(no_callback.key, "failure_callback_name", "removed.callback")
    project.redis.hdel(remains.key, "data")
    for job in (queued, abandoned, scheduled):
        project.redis.hset(job.key, "meta", b"cremoved\nClass\n.")

    worker = project.start_worker()

    failed = {job.id for job in (queued, abandoned, scheduled, no_callback)}
    wait_until(lambda: set(queue.failed_job_registry.get_job_ids()) == failed)
    assert ledger.read() == ["failed"] and "Worker process" not in worker.output
    assert project.redis.hget(queued.key, "meta") and "meta cannot be read" in worker.output


def test_a_worker_that_is_killed_in_rqs_own_job_is_listed_for_a_minute_at_most(project, queue):
    worker = project.start_worker()
    [listed] = wait_until(lambda: Worker.all(queue=queue))
    queue.enqueue(holds)
    ledger.wait_for("held started")

    worker.signal_group(signal.SIGKILL)

    assert 0 < project.redis.ttl(listed.key) <= 60


def test_rq_sees_our_worker_and_jobs_without_their_secrets(project, queue):
    held = Hold.perform_later()
    worker = project.start_worker("--queues=default,typo")
    ledger.wait_for("held started")
    waiting = Noop.perform_later(1, password="hunter2")

    [seen] = wait_until(
        lambda: [each for each in Worker.all(queue=queue) if each.get_state() == "busy"]
    )
    assert seen.pid == worker.pid and "'typo', which is not in RQ_QUEUES" in worker.output
    assert queue.started_job_registry.get_job_ids() == [held.provider_job_id]
    description = queue.fetch_job(waiting.provider_job_id).description
    assert description == "tests.sample.jobs.Noop(1, password=********)"

    ledger.write("go")
    wait_for_states(finished=2)
    worker.signal(signal.SIGTERM)
    worker.succeed()
    assert (Worker.count(queue=queue), project.redis.keys("rq:job:*")) == (0, [])


def test_a_job_that_is_deleted_in_rq_does_not_run_and_a_damaged_one_fails(project, queue):
    deleted, damaged = Note.perform_later("deleted"), Note.perform_later("damaged")
    project.redis.delete(f"rq:job:{deleted.provider_job_id}")
    project.redis.hset(f"rq:job:{damaged.provider_job_id}", "activejob", b"{\xff")
    Note.perform_later("whole")

    project.drain()

    assert ledger.read() == ["whole"]
    assert "As it was delivered\n  {\\xff" in jobs_command("show", JobRecord.objects.get().job_id)


def test_a_queue_of_rqs_own_can_be_named_although_ours_have_a_prefix(project, queue):
    project.set_options(QUEUE_NAME_PREFIX="shop")
    names = ["default", "shop_default", "shop_other"]
    project.configure(RQ_QUEUES=dict.fromkeys(names, {"URL": project.redis_server.url}))
    queue.enqueue(native, "a")

    project.drain("--queues=default")

    assert ledger.read() == [["a", "default"]]


def test_a_queue_that_is_not_in_the_setting_is_refused_at_the_call(project):
    for options in ({}, {"wait": 60}):
        with pytest.raises(EnqueueError, match="'othre', which is not in RQ_QUEUES. Did you mean"):
            Note.set(queue="othre", **options).perform_later()

    assert not JobRecord.objects.exists() and not project.redis.keys()


def test_queues_in_two_servers_are_served_while_one_is_down(project, redis_server):
    with type(redis_server)(durable=True) as second:
        project.configure(
            RQ_QUEUES={"default": {"URL": redis_server.url}, "other": {"URL": second.url}}
        )
        Note.set(queue="other").perform_later("far")
        with second.stopped():
            project.start_worker()
            Note.perform_later("near")
            ledger.wait_for("near")
        ledger.wait_for("far")


def test_a_connection_that_a_sentinel_has_led_to_is_kept(project, redis_server, queue):
    def connections_made():
        return project.redis.info("stats")["total_connections_received"]

    with Sentinel(redis_server) as sentinel:
        place = {"SENTINELS": [("127.0.0.1", sentinel.port)], "MASTER_NAME": "jobs", "DB": 0}
        project.configure(RQ_QUEUES={"default": {**place, "PASSWORD": redis_server.password}})
        before = connections_made()

        for _ in range(20):
            Note.perform_later()

        assert queue.count == 20 and connections_made() - before < 10  # The sentinel makes some.
