"""The view for Prometheus."""
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.test import Client

from django_activejob import operations, perform_all_later
from tests.sample.jobs import Noop, Raise, RaiseTwice, Stamp
from tests.support.admin import logged_in, superuser
from tests.support.metrics import scrape
from tests.support.project import wait_for_states, worker_pids
from tests.support.waiting import wait_until


def status_for(authorization="", client=None):
    return (client or Client()).get("/metrics/", HTTP_AUTHORIZATION=authorization).status_code


def test_it_is_closed_to_all_but_a_token_or_a_permitted_user(project):
    project.set_options(METRICS_TOKEN=None)
    assert {status_for(each) for each in ("", "Bearer", "Bearer ", "Bearer None")} == {401}
    assert [status_for(client=each) for each in (logged_in(), logged_in("view_jobrecord"))] == [
        401,
        200,
    ]

    project.set_options(METRICS_TOKEN="s3cret\n")
    assert {
        status_for(each) for each in ("Bearer s3cre", "s3cret", "Basic s3cret", "Bearer é")
    } == {401}
    assert {status_for(each) for each in ("Bearer s3cret", "bearer  s3cret ")} == {200}


def test_it_gives_depths_ages_outcomes_durations_and_workers(server_project):
    odd = 'a "queue"\\'
    perform_all_later(Stamp(0.12), Raise(), RaiseTwice(), Noop().set(queue=odd))
    operations.pause(odd, "a test")
    server_project.start_worker("--threads=3")
    wait_for_states(finished=1, failed=1, retrying=1, queued=1), worker_pids()
    client = superuser()

    wait_until(lambda: ("runs_total", Stamp.job_name, "finished") in scrape(client))
    found = scrape(client)

    assert found["queue_oldest_due_seconds", odd] > 0.12
    assert found["run_duration_seconds_sum", Stamp.job_name] >= 0.12
    expected = {
        ("jobs", "failed"): 1,
        ("queue_depth", odd): 1,
        ("queue_depth", "default"): 0,
        ("queue_paused", odd): 1,
        ("runs_total", Stamp.job_name, "finished"): 1,
        ("runs_total", Raise.job_name, "failed"): 1,
        ("runs_total", RaiseTwice.job_name, "retried"): 1,
        ("run_duration_seconds_bucket", Stamp.job_name, "0.1"): 0,
        ("run_duration_seconds_bucket", Stamp.job_name, "+Inf"): 1,
        ("workers",): 1,
        ("worker_threads",): 3,
    }
    assert {key: found[key] for key in expected} == expected


def test_without_its_extra_it_gives_the_install_command(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "prometheus_client", None)

    with pytest.raises(ImproperlyConfigured, match=r"django-activejob\[prometheus\]"):
        superuser().get("/metrics/")
