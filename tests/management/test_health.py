"""``jobs health``."""
import json
import signal
from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.utils import timezone

from django_activejob import operations, perform_all_later
from django_activejob.models import JobRecord, WorkerRecord
from tests.sample.jobs import Hold, Noop
from tests.sample.unruly import HoldsTheGIL
from tests.support import ledger
from tests.support.project import jobs_command
from tests.support.waiting import let_pass, wait_until


def is_healthy(*options):
    try:
        return jobs_command("health", *options).startswith("Healthy")
    except CommandError:
        return False


def test_it_exits_with_zero_only_while_a_worker_on_this_host_is_there(any_project):
    before = any_project.manage("jobs", "health")
    assert before.wait() == 1 and "is fetching jobs." in before.output

    worker = any_project.start_worker()
    wait_until(is_healthy)
    report = json.loads(any_project.manage("jobs", "health", "--json").succeed())
    assert (report["healthy"], report["fetching_processes"]) == (True, 1)

    host = WorkerRecord.objects.get().hostname
    WorkerRecord.objects.update(hostname="another host")
    assert not is_healthy()
    WorkerRecord.objects.update(hostname=host)

    worker.signal_group(signal.SIGKILL)
    wait_until(lambda: not is_healthy(), timeout=10)


def test_a_busy_worker_is_healthy_and_one_that_is_frozen_or_stopping_is_not(postgresql_project):
    postgresql_project.lose_workers_after(2)
    perform_all_later(HoldsTheGIL("gil", 3), Hold())
    worker = postgresql_project.start_worker()
    ledger.wait_for("gil started")
    let_pass(1.5)
    assert not is_healthy() and operations.live_workers()  # Its supervisor goes on beating.

    ledger.wait_for("held started")
    let_pass(2)
    assert is_healthy()

    worker.signal(signal.SIGTERM)
    wait_until(lambda: not is_healthy())
    assert "held ended" not in ledger.read()


def test_max_age_checks_the_oldest_due_job(any_project):
    any_project.start_worker("--queues=served")
    Noop.set(wait=3600).perform_later()
    wait_until(lambda: is_healthy("--max-age=0"))

    job = Noop.set(queue="unserved").perform_later()
    long_ago = timezone.now() - timedelta(seconds=100)
    JobRecord.objects.filter(job_id=job.job_id).update(scheduled_at=long_ago)

    assert is_healthy("--max-age=200") and is_healthy("--max-age=50", "--queue=served")
    with pytest.raises(CommandError, match=r"has waited 1\d\d s, more than 50 s"):
        jobs_command("health", "--max-age=50")
    assert "Did you mean 'unserved'" in jobs_command("health", "--max-age=50", "--queue=unservd")
    with pytest.raises(CommandError, match="Give both"):
        jobs_command("health", "--queue=served")
