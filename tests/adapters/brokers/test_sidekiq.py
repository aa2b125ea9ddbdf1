"""The sidekiq adapter, as seen in Redis."""
import json
import re
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from django_activejob import ApplicationJob, InvalidOption, operations
from django_activejob.models import JobRecord
from tests.sample.jobs import Note, Raise
from tests.support import ledger
from tests.support.admin import MARKUP, html, logged_in, page_url
from tests.support.project import states
from tests.support.waiting import wait_until

WRAPPER = "ActiveJob::QueueAdapters::SidekiqAdapter::JobWrapper"


class Tagged(ApplicationJob):
    sidekiq_options = {"retry": False, "tags": ["crm"]}


class InRuby(Tagged):
    job_name = "Crm::SyncJob"
    queue_name = "ruby"
    sidekiq_options = {"retry": 3, "backtrace": 20}


class TakesKeywords(ApplicationJob):
    def perform(self, *, subject_id, branch_ids=()):
        ledger.write([subject_id, branch_ids, self.executions])


class TakesAHash(ApplicationJob):
    def perform(self, options):
        ledger.write(options)


@pytest.fixture
def project(project, redis_server):
    return project.use("sidekiq", redis_server)


def entry(job_class, *arguments, queue="default", wrapper=WRAPPER):
    """In the oldest form, which has no ``executions``."""
    job = {"job_class": job_class, "queue_name": queue, "arguments": arguments, "locale": "en"}
    return json.dumps({"class": wrapper, "queue": queue, "args": [job], "jid": "0" * 24})


def test_a_job_is_written_as_rails_writes_it(project):
    job = TakesKeywords.set(wait=10).perform_later(subject_id=1, branch_ids=[1, 2, 5])

    [(stored, due)] = project.redis.zrange("schedule", 0, -1, withscores=True)
    envelope = json.loads(stored)
    [payload], created_at = envelope.pop("args"), envelope.pop("created_at")
    assert envelope == {
        "class": WRAPPER,
        "wrapped": job.job_name,
        "queue": "default",
        "jid": job.provider_job_id,
        "retry": 0,
    }
    assert re.fullmatch("[0-9a-f]{24}", job.provider_job_id) and type(created_at) is float
    assert due == job.scheduled_at.timestamp() == pytest.approx(created_at + 10, abs=1)
    keywords = {"_aj_ruby2_keywords": ["subject_id", "branch_ids"]}
    assert payload["arguments"] == [{"subject_id": 1, "branch_ids": [1, 2, 5], **keywords}]
    assert (payload["job_class"], payload["job_id"]) == (job.job_name, job.job_id)
    assert not JobRecord.objects.exists()


def test_options_are_inherited_and_merged(project):
    InRuby.perform_later()

    envelope = json.loads(project.redis.rpop("queue:ruby"))

    assert (envelope["retry"], envelope["backtrace"], envelope["tags"]) == (3, 20, ["crm"])
    assert project.redis.smembers("queues") == {b"ruby"} and "enqueued_at" in envelope


@pytest.mark.parametrize(
    "options, reason",
    [
        ({"retry": "3"}, "Give True, False or a number"),
        ({"queue": "mail"}, "Use queue_name"),
        ({"lock": object()}, "only what JSON can"),
        (["retry"], "must be a dict"),
    ],
)
def test_bad_options_are_refused_at_the_call(project, options, reason):
    job_class = type("Odd", (ApplicationJob,), {"job_name": "Odd", "sidekiq_options": options})

    with pytest.raises(InvalidOption, match=reason):
        job_class.perform_later()


def test_only_this_projects_queues_are_served_unless_another_is_named(project):
    InRuby.perform_later()
    Note.set(queue="made up").perform_later("ours")
    project.redis.sadd("queues", "rails")
    project.redis.lpush("queue:rails", entry(Note.job_name, "from Rails", queue="rails"))

    project.drain()
    assert (ledger.read(), project.redis.llen("queue:rails")) == (["ours"], 1)

    project.drain("--queues=rails")
    assert (ledger.read()[-1], project.redis.llen("queue:ruby")) == ("from Rails", 1)


def test_the_oldest_and_newest_forms_are_read_and_waiting_entries_are_promoted(project):
    last_hash = {"subject_id": 1, "_aj_symbol_keys": ["subject_id"]}
    newest = entry(Note.job_name, "newest", wrapper="Sidekiq::ActiveJob::Wrapper")
    project.redis.lpush("queue:default", entry(TakesKeywords.job_name, last_hash))
    project.redis.zadd("schedule", {entry(TakesAHash.job_name, last_hash): 1, "no JSON": 2})
    project.redis.zadd("retry", {newest: 1, entry(Note.job_name): time.time() + 3600})

    project.drain()

    assert ledger.read() == [[1, [], 1], {"subject_id": 1}, "newest"]
    assert (project.redis.zrange("dead", 0, -1), project.redis.zcard("retry")) == ([b"no JSON"], 1)


def test_large_entries_that_fall_due_together_are_promoted_a_few_at_a_time(project):
    project.redis.config_set("client-output-buffer-limit", "normal 4mb 0 0")
    large = (entry("InRuby", "x" * 300_000, n, queue="ruby") for n in range(30))
    project.redis.zadd("schedule", dict.fromkeys(large, 1))

    project.start_worker("--dispatch-only")

    wait_until(lambda: project.redis.llen("queue:ruby") == 30)


def test_any_foreign_entry_fails_and_a_retry_pushes_its_very_text_back(project):
    entries = [
        json.dumps({"class": "HardWorker", "args": [1]}).encode(),
        entry("MailJob", "to Ruby").encode(),
        entry(InRuby.job_name).encode(),
        entry(Note.job_name).replace('"locale": "en"', r'"foreign_entry": "\ud800"').encode(),
        b"[" * 5000 + b"]" * 5000,
    ]
    values = st.recursive(
        st.none() | st.integers() | st.floats() | st.text(max_size=5), lambda each: st.lists(each)
    )
    fields = st.sampled_from(["job_id", "arguments", "priority", "executions", "locale"])
    jobs = st.fixed_dictionaries({"job_class": st.just("Unknown") | values}).flatmap(
        lambda job: st.dictionaries(fields, values).map(job.__or__)
    )
    envelopes = st.fixed_dictionaries(
        {"class": st.just(WRAPPER), "wrapped": values, "args": values | st.tuples(jobs)}
    )

    @settings(max_examples=100)
    @given(st.binary(min_size=1) | envelopes.map(json.dumps).map(str.encode))
    def collect(each):
        if not re.search(rb'job_class": "[^"]*\.', each):  # A deploy may bring such a class.
            entries.append(each)

    collect()
    project.redis.lpush("queue:default", *entries)
    Note.perform_later()

    assert "Worker process" not in project.drain("-v0")
    assert (states(), ledger.read()) == ({"failed": len(entries), "finished": 1}, ["ran"])

    operations.retry(JobRecord.objects.all(), by="a test")
    project.manage("runjobs", "--burst", "--dispatch-only").succeed()
    assert sorted(project.redis.lrange("queue:default", 0, -1)) == sorted(entries)
    assert not JobRecord.objects.exists()


def test_a_count_of_runs_that_could_not_go_up_is_refused(open_project, redis_server):
    project = open_project("postgresql").use("sidekiq", redis_server)
    text = entry(Raise.job_name).replace('"locale": "en"', f'"executions": {2**31 - 1}')
    project.redis.lpush("queue:default", text)

    project.drain()

    assert "its executions is not valid" in JobRecord.objects.get().error_message


def test_a_foreign_entrys_text_shows_only_to_those_who_may_change_jobs(project):
    project.redis.lpush("queue:default", json.dumps({"class": MARKUP, "args": ["hunter2"]}))
    project.drain()
    url = page_url(JobRecord.objects.get())

    viewed = html(logged_in("view_jobrecord").get(url))
    changeable = html(logged_in("change_jobrecord").get(url))

    assert "hunter2" not in viewed and "needs the permission to change jobs" in viewed
    assert "hunter2" in changeable and MARKUP not in viewed + changeable


def test_an_entry_too_large_for_a_row_is_kept_in_the_dead_set(project):
    project.redis.lpush("queue:default", large := b"x" * 6_000_000)
    project.drain()

    operations.retry(JobRecord.objects.all(), by="a test")
    project.drain()

    assert project.redis.zrange("dead", 0, -1) == [large] and states() == {"failed": 1}
    assert "went to Sidekiq's dead set" in JobRecord.objects.get().error_message


def test_a_worker_warns_of_an_eviction_policy_that_can_drop_jobs(project):
    project.redis.config_set("maxmemory-policy", "allkeys-lru")

    project.start_worker().wait_for_output("can drop jobs: its maxmemory-policy is allkeys-lru")
