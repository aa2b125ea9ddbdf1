"""The celery adapter, with real Celery workers."""
import base64
import json
import multiprocessing
import os
import signal

import pytest

from django_activejob import EnqueueError, perform_all_later
from django_activejob.models import JobRecord, WorkerRecord
from tests.sample.jobs import Echo, Hold, Note, RaiseTwice
from tests.sample.unruly import Poison
from tests.support import ledger
from tests.support.processes import is_running
from tests.support.project import jobs_command, make_due, record_of, states, wait_for_states
from tests.support.proxy import Proxy
from tests.support.servers import Redis
from tests.support.waiting import wait_until


class Held(Hold):
    def perform(self):
        ledger.write(os.getpid())
        super().perform()


class UsesAPool(Note):
    def perform(self):
        with multiprocessing.Pool(1) as pool:
            ledger.write(pool.map(abs, [-1, -2]))


class TrackedHold(Hold):
    track_status = True


@pytest.fixture
def project(project, redis_server):
    return project.use("celery", redis_server)


def test_a_job_is_one_json_task_with_no_eta_whatever_the_app_prefers(project):
    nowhere = {"queue": "other", "exchange": "other", "routing_key": "other"}
    project.use_celery(TASK_SERIALIZER="pickle", TASK_ALWAYS_EAGER=True)
    project.use_celery(TASK_ROUTES={"*": nowhere}, RESULT_BACKEND="not.installed:Backend")
    script = """
import celery
from tests.sample.jobs import Noop
for_another_service = celery.Celery(broker="memory://")
Noop.set(wait=60).perform_later()
job = Noop.perform_later(password="hunter2")
print(job.provider_job_id, job.job_id)
"""
    ids = project.manage("shell", "-c", script).succeed().split()[-2:]

    [message] = map(json.loads, project.redis.lrange("celery", 0, -1))

    headers, [[payload], *_] = message["headers"], json.loads(base64.b64decode(message["body"]))
    assert (message["content-type"], headers["eta"]) == ("application/json", None)
    assert [headers["id"], payload["job_id"]] == ids and JobRecord.objects.count() == 1
    assert "hunter2" not in json.dumps(headers)


def test_an_unchanged_celery_worker_runs_our_jobs(project):
    retried, tracked = RaiseTwice.perform_later(), Echo.set(wait=0.001).perform_later(7)
    project.start_celery()
    project.start_worker("--dispatch-only")

    wait_for_states(retrying=1, finished=1)
    make_due()
    wait_for_states(failed=1, finished=1)

    assert (record_of(retried).attempts.count(), record_of(tracked).result) == (2, 7)


def test_runjobs_runs_the_apps_own_tasks_and_takes_up_a_new_queue(project):
    project.set_options(QUEUE_NAME_PREFIX="shop")
    project.use_celery(TASK_QUEUES={"celery": {}, "reports": {}})
    script = "from tests.sample.celery import *; native.apply_async(['native'], queue='reports')"
    project.manage("shell", "-c", script).succeed()
    worker = project.start_worker()
    ledger.wait_for("native")

    Note.set(queue="made up").perform_later("new")

    worker.wait_for_output("INFO Finished tests.sample.jobs.Note")
    assert worker.output.count("Started tests.sample.jobs.Note") == 1
    assert WorkerRecord.objects.count() == 2  # Celery's, and one of ours for the database.


def test_a_job_may_use_multiprocessing(project):
    UsesAPool.perform_later()

    project.drain()

    assert ledger.read() == [[1, 2]]


def test_a_job_that_kills_its_process_fails_and_the_next_runs(project):
    project.use_celery(TASK_ANNOTATIONS={"*": {"acks_late": False}})
    job = Poison.perform_later()
    Note.perform_later()

    project.start_worker()

    wait_for_states(failed=1, finished=1, timeout=60)
    assert ledger.read().count("poison") == 4 and "WorkerCrashed" in ledger.read()
    assert record_of(job).error_class.endswith("WorkerCrashed")


def test_a_job_that_celerys_time_limit_kills_is_not_dropped(project):
    project.use_celery(TASK_TIME_LIMIT=1)
    Hold.perform_later()
    project.start_worker()

    wait_for_states(failed=1, timeout=60)


@pytest.mark.parametrize("start", ["start_worker", "start_celery"])
def test_a_job_that_is_sent_just_as_a_worker_stops_is_not_lost(project, start):
    Hold.perform_later()
    worker = getattr(project, start)()
    ledger.wait_for("held started")

    worker.signal(signal.SIGTERM)
    worker.wait_for_output("Warm shutdown")
    perform_all_later(map(Note, range(3)))
    ledger.write("go")
    worker.succeed()

    assert project.redis.llen("celery") + len({*ledger.read()} & {0, 1, 2}) == 3


@pytest.mark.parametrize("fault", ["hang-up", signal.SIGTERM, signal.SIGKILL])
def test_a_job_whose_pop_is_never_answered_is_not_lost(project, fault):
    options = {"visibility_timeout": 0.1} if fault == signal.SIGKILL else {"global_keyprefix": "a:"}
    project.use_celery(BROKER_TRANSPORT_OPTIONS=options)
    server = project.redis_server
    proxy = project.enter_context(Proxy(server))
    proxy.swallow(Note.perform_later().provider_job_id.encode())
    url = server.url.replace(f":{server.port}", f":{proxy.port}")
    worker = project.start_worker(settings={"CELERY_BROKER_URL": url})
    wait_until(lambda: proxy.has_swallowed)

    if fault == "hang-up":
        proxy.hang_up()
    else:
        worker.signal_group(fault) if fault == signal.SIGKILL else worker.signal(fault)
        worker.wait()
        project.start_worker()

    wait_for_states(finished=1)
    assert ledger.read() == ["ran"]


def test_ctrl_c_lets_the_running_job_end_and_starts_no_other(project):
    Hold.perform_later()
    Note.perform_later()
    worker = project.start_worker()
    ledger.wait_for("held started")

    worker.signal_group(signal.SIGINT)
    worker.wait_for_output("Stopping.")
    wait_until(lambda: "Warm shutdown" in worker.output)
    ledger.write("go")

    assert "Traceback" not in worker.succeed()
    assert ledger.read() == ["held started", "go", "held ended"]
    assert project.redis.llen("celery") == 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_job_that_outlasts_runjobs_is_cut_short_and_goes_back_at_once(project, number):
    Held.perform_later()
    worker = project.start_worker("--shutdown-timeout=0.2")
    ledger.wait_for("held started")

    worker.signal(number)
    wait_until(lambda: not is_running(ledger.read()[0]) and project.redis.llen("celery"))
    ledger.write("go")
    project.drain()

    assert ledger.read().count("held ended") == 1
    assert list(JobRecord.objects.values_list("state", "executions")) == [("finished", 1)]


def test_stops_count_as_no_deaths(project):
    TrackedHold.perform_later()

    for runs in (1, 2):
        worker = project.start_worker("--shutdown-timeout=0.2")
        wait_until(lambda: ledger.read().count("held started") == runs)
        worker.signal(signal.SIGTERM)
        worker.succeed()

    assert list(JobRecord.objects.values_list("state", "deaths", "error_class")) == [
        ("queued", None, "")
    ]


def test_a_discard_and_a_retry_send_a_second_message_but_give_one_run(project):
    job = TrackedHold.perform_later()
    for action in ("discard", "retry"):
        jobs_command(action, job.job_id, "--no-input")
    project.start_worker("--dispatch-only")
    wait_until(lambda: project.redis.llen("celery") == 2)

    project.start_worker("--threads=2").wait_for_output("it has been run or discarded already")
    ledger.write("go")

    wait_for_states(finished=1)
    assert ledger.read().count("held started") == 1


def test_a_job_that_cannot_be_published_holds_up_and_repeats_no_other(project):
    project.redis.set("other", "This key is no list.")
    perform_all_later(Note("before"), Note("stuck").set(queue="other"), Note("after"))

    project.start_worker("--queues=default")
    ledger.wait_for("after")

    assert ledger.read() == ["before", "after"]
    assert "WRONGTYPE" in JobRecord.objects.get().error_message


def test_jobs_go_to_the_next_of_the_brokers_urls_and_are_counted_under_a_prefix(project):
    with Redis() as first, first.stopped():
        urls = [first.url, project.redis_server.url]
        project.use_celery(BROKER_URL=urls, BROKER_TRANSPORT_OPTIONS={"global_keyprefix": "a:"})

        Note.perform_later()

        assert project.redis.llen("a:celery") == 1 and states() == {"queued": 1}


def test_a_message_with_the_wrong_arguments_becomes_a_failed_job(project):
    send = "from tests.sample.celery import app; app.send_task('django_activejob.execute')"
    project.manage("shell", "-c", send).succeed()

    project.drain()

    assert JobRecord.objects.get().error_class.endswith("MalformedJob")


def test_a_queue_that_celery_may_not_create_is_refused_at_the_call(project):
    project.use_celery(TASK_CREATE_MISSING_QUEUES=False)

    with pytest.raises(EnqueueError, match="'nowhere', which is not in Celery's task_queues"):
        Note.set(queue="nowhere").perform_later()
