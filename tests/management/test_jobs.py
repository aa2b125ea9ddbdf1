"""``manage.py jobs``."""
import json
import uuid
from datetime import datetime, timezone

import pytest
from django.core.management import CommandError

from django_activejob import ApplicationJob, operations, perform_all_later
from django_activejob.global_id import to_global_id
from django_activejob.models import JobRecord
from tests.sample.jobs import Noop, Raise, RaiseTwice
from tests.sample.models import Order
from tests.support import ledger
from tests.support.project import executed
from tests.support.project import jobs_command as jobs
from tests.support.project import record_of
from tests.support.waiting import wait_until


def listed(*options):
    return [job["job_id"] for job in json.loads(jobs("list", "--json", *options))]


def test_status_counts_states_and_queues_and_lists_workers(any_project):
    executed(Raise())
    first = Noop.set(queue="mail").perform_later()
    Noop.set(queue="mail").perform_later()
    assert "No worker is running. Run: python manage.py runjobs" in jobs("status")
    any_project.start_worker("--queues=default")
    wait_until(operations.live_workers)

    status = json.loads(jobs("status", "--json"))

    assert {state: n for state, n in status["states"].items() if n} == {"queued": 2, "failed": 1}
    [queue], [worker] = status["queues"], status["workers"]
    assert (queue["name"], queue["queued"], worker["queues"]) == ("mail", 2, "default")
    assert queue["oldest_due_at"][:23] == first.enqueued_at.isoformat(timespec="milliseconds")[:23]
    assert ["mail", "2"] in [line.split()[:2] for line in jobs("status").splitlines()]


def test_list_filters_by_what_people_type(any_project):
    wanted = executed(Raise("Disk is full").set(queue="mail"))
    Noop.perform_later()

    for option in ["--state= Failed", "--queue=MAIL ", "--job=raise", "--error=DISK is"]:
        assert listed(option) == [wanted.job_id], option
    assert listed("--error=RuntimeError: Disk is full") == [wanted.job_id]
    assert "Did you mean 'Raise'" in jobs("retry", "--all", "--job=Rase")
    assert listed(f"--job={Raise.job_name}", "--error=RuntimeError") == [wanted.job_id]
    assert jobs("list", "--state=running") == "No job matches.\n"


def test_list_says_when_it_leaves_jobs_out(project):
    for _ in range(3):
        Noop.perform_later()

    assert "These are the first 2" in jobs("list", "--limit=2")
    assert len(listed("--limit=0")) == 3


def test_an_error_cannot_forge_a_row_or_steer_the_terminal(project):
    job = executed(Raise("one\ntwo \x1b[2J"))

    assert len(jobs("list").splitlines()) == 2
    assert "\x1b" not in jobs("list") + jobs("show", job.job_id)


def test_show_gives_arguments_and_tracebacks(any_project):
    order = Order.objects.create()
    job = executed(RaiseTwice("boom", order=order))

    shown = jobs("show", f" {job.job_id.upper().replace('-', '')} ")

    assert f"order    {to_global_id(order)}" in shown
    assert "Attempt 1 failed at" in shown and "raise RuntimeError(message)" in shown
    assert json.loads(jobs("show", job.job_id, "--json"))["state"] == "retrying"


def test_retry_and_discard_take_ids_or_all_that_match(any_project):
    first, second, other = executed(Raise("a")), executed(Raise("a")), executed(Raise("b"))
    scheduled = Noop.set(wait=600).perform_later()

    assert jobs("discard", first.job_id, "--no-input") == "Discarded 1 job.\n"
    assert jobs("retry", "--all", "--error=a", "--job=Raise", "--no-input") == "Retried 1 job.\n"

    states = [record_of(job).state for job in (first, second, other, scheduled)]
    assert states == ["discarded", "queued", "failed", "scheduled"]
    assert jobs("retry", "--all", "--state=scheduled", "--no-input") == "Retried 1 job.\n"


@pytest.mark.parametrize(
    "answer, code, state", [(" Yes\n", 0, "queued"), ("\n", 1, "failed"), ("", 1, "failed")]
)
def test_it_asks_first(project, answer, code, state):
    job = executed(Raise())

    command = project.manage("jobs", "retry", "--all", input=answer)

    assert (command.wait(), record_of(job).state) == (code, state)
    assert "Retry 1 job? [y/N]" in command.output and "Traceback" not in command.output


def test_one_wrong_id_changes_nothing(project):
    job, queued = executed(Raise()), Noop.perform_later()

    for wrong, message in [
        (queued.job_id, "is queued, so nothing was changed"),
        (str(uuid.uuid4()), "There is no job"),
        ("42", "'42' is not a job id"),
    ]:
        with pytest.raises(CommandError, match=message):
            jobs("retry", job.job_id, wrong, "--no-input")

    assert record_of(job).state == "failed"


def test_pause_and_resume_take_names_as_people_type_them(project):
    project.set_options(QUEUE_NAME_PREFIX="live")
    for queue in ("Post", "urgent", "URGENT"):
        Noop.set(queue=queue).perform_later()

    assert jobs("pause", " post,", "live_urgent") == "Paused 'live_Post'.\nPaused 'live_urgent'.\n"
    assert "is known to use 'live_Psot'. Did you mean 'Post'?" in jobs("pause", "Psot")
    with pytest.raises(CommandError, match="could be 'live_URGENT' or 'live_urgent'"):
        jobs("pause", "default", "Urgent")
    assert jobs("resume", "POST", "psot", "default") == (
        "Resumed 'live_Post'.\nResumed 'live_Psot'.\n'live_default' was not paused.\n"
    )

    queues = json.loads(jobs("status", "--json"))["queues"]
    assert [each["name"] for each in queues if each["is_paused"]] == ["live_urgent"]


def test_the_command_that_status_gives_resumes_a_queue_that_looks_like_an_option(project):
    jobs("pause", "--", "-mail")
    command = jobs("status").rpartition("manage.py jobs")[2]

    assert jobs(*command.split()) == "Resumed '-mail'.\n"


def test_status_groups_failures_and_aligns_its_tables(project):
    executed(Raise("one\ntwo \x1b[2J")), executed(Raise("one\ntwo \x1b[2J"))
    perform_all_later(Noop().set(queue=queue) for queue in ["郵便"] * 12 + ["mail"])

    lines = jobs("status").splitlines()

    assert {"mail        1", "郵便       12"} <= {line.partition("  20")[0] for line in lines}
    [failure] = [line for line in lines if line.startswith(Raise.job_name)]
    assert failure.split()[1] == "2" and failure.endswith(r"RuntimeError: one\ntwo \x1b[2J")


def test_long_bulk_work_shows_a_progress_bar_only_on_a_terminal(project, monkeypatch, capsys):
    monkeypatch.setattr("django_activejob.management.progress.SHOWS_AFTER", 0)
    perform_all_later(Noop() for _ in range(10))
    jobs("discard", "--all", "--state=queued", "--no-input")
    assert capsys.readouterr().err == ""

    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert jobs("retry", "--all", "--state=discarded", "--no-input") == "Retried 10 jobs.\n"
    assert "0/10" in capsys.readouterr().err


def test_enqueue_reads_json_global_ids_and_text(project):
    order = Order.objects.create()
    words = [
        "7",
        "007",
        "NaN",
        "True",
        '"a=b"',
        "http://x/?a=b",
        f"order={to_global_id(order)}",
        "ids=[1]",
    ]

    jobs(
        "enqueue", "noop", *words, "--queue=slow", "--priority=-1", "--wait-until=2030-07-01 12:00"
    )

    record = JobRecord.objects.get()
    job = ApplicationJob.deserialize(record.payload)
    assert job.args == (7, "007", "NaN", True, "a=b", "http://x/?a=b")
    assert job.kwargs == {"order": order, "ids": [1]}
    assert (record.queue_name, record.priority) == ("slow", -1)
    assert record.scheduled_at == datetime(2030, 7, 1, 10, tzinfo=timezone.utc)


def test_an_enqueued_job_runs(project):
    job_id = json.loads(jobs("enqueue", "Legacy::NoteJob", "--json", "text=hello"))["job_id"]

    project.drain()

    assert (ledger.read(), listed("--state=finished")) == (["hello"], [job_id])


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["list", "--state=faild"], "Did you mean 'failed'"),
        (["discard", "--all", "--error", " "], "A filter is empty"),
        (["list", "--limit", "9" * 30], "whole number from 0"),
        (["enqueue", "Rename", "1", "self=2"], "self"),
        (["pause", "mail*"], "asterisk"),
        (["resume", " "], "must not be empty"),
        (["cancel", "42"], "not a job id"),
        (["retry"], "either job ids, or --all"),
        (["retry", "--state=failed"], "either job ids, or --all"),
        (["discard", "--all", "--state=running"], "A job can be discarded when it is scheduled"),
        (["enqueue", "Nooop"], "Did you mean 'Noop'"),
        (["enqueue", "Echo"], "missing a required argument"),
        (["enqueue", "Echo", "{'a': 1}"], "not valid JSON.*double quotes"),
        (["enqueue", "Echo", "gid://django/sample.Order/404"], "no longer exists"),
        (["enqueue", "Noop", "--wait=nan"], "finite"),
        (["enqueue", "Noop", "--wait-until=01/02/2030"], "year first"),
        (["enqueue", "Noop", "--wait-until=2030-03-01-05:00"], "year first"),
    ],
)
def test_bad_input_is_explained(project, arguments, message):
    with pytest.raises(CommandError, match=message):
        jobs(*arguments)

    assert not JobRecord.objects.exists()


def test_a_reader_that_has_seen_enough_causes_no_traceback(postgresql_project):
    perform_all_later(Noop() for _ in range(2000))
    pipe = ["bash", "-o", "pipefail", "-c", 'PYTHONUNBUFFERED= "$@" | head -1', "-"]

    assert (
        postgresql_project.manage("jobs", "list", "--limit=0", through=pipe).succeed().count("\n")
        == 1
    )


def test_a_usage_error_has_no_traceback(project):
    command = project.manage("jobs", "show")

    assert command.wait() == 2
    assert "usage:" in command.output and "Traceback" not in command.output


def test_it_copes_with_an_ascii_terminal_and_a_closed_input(postgresql_project):
    executed(Raise("郵便"))
    bare = ["sh", "-c", 'PYTHONIOENCODING=ascii "$@" <&-', "-"]

    listing = postgresql_project.manage("jobs", "list", through=bare)
    question = postgresql_project.manage("jobs", "retry", "--all", through=bare)

    assert r"RuntimeError: \u90f5\u4fbf" in listing.succeed()
    assert question.wait() == 1 and "CommandError: Nobody answered" in question.output
