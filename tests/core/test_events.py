"""Signals and log lines."""
from contextlib import suppress
from functools import partial

import pytest
from django.core import mail

from django_activejob import ApplicationJob, discard_on, signals
from tests.sample.jobs import Echo, Note, Raise, RaiseTwice
from tests.support import ledger
from tests.support.project import record_of

EVENTS = ["enqueued", "started", "finished", "retried", "discarded", "failed"]


@discard_on(RuntimeError)
class Discarded(Raise):
    pass


class Unprintable(Exception):
    def __init__(self, required):
        pass

    def __str__(self):
        raise ValueError


class Misbehaves(ApplicationJob):
    track_status = True

    def perform(self, how):
        if how == "result":
            return object()
        raise {
            "str": Unprintable(1),
            "exit": SystemExit(3),
            "interrupt": KeyboardInterrupt(),
            "text": ValueError("nul \0 surrogate \ud800 emoji 😀 日本語\nsecond line"),
            "long": ValueError("x" * 10_000_000),
        }[how]


@pytest.fixture
def listen():
    connected = []

    def connect(receiver):
        for event in EVENTS:
            signal = getattr(signals, f"job_{event}")
            connected.append((signal, partial(receiver, event)))
            signal.connect(connected[-1][1])

    yield connect
    for signal, receiver in connected:
        signal.disconnect(receiver)


@pytest.mark.parametrize(
    "job_class, expected",
    [
        (Note, ["started", "finished", "enqueued"]),
        (Discarded, ["started", "discarded boom", "enqueued"]),
        (RaiseTwice, ["started", "retried boom", "started", "failed boom"]),
    ],
)
def test_each_event_sends_its_signal(inline, listen, job_class, expected):
    heard = []

    def receiver(event, signal, sender, job, **details):
        heard.append((sender, type(job), " ".join([event, *map(str, details.values())])))

    listen(receiver)
    with suppress(RuntimeError):
        job_class.perform_later()

    assert heard == [(job_class, job_class, event) for event in expected]


def test_a_receiver_that_raises_is_logged_and_changes_nothing(inline, listen, log):
    listen(lambda event, **details: 1 / 0)

    assert Note.perform_later() is not None

    errors = [record for record in log.records if record.levelname == "ERROR"]
    assert [record.exc_info[0] for record in errors] == [ZeroDivisionError] * 3
    assert ledger.read() == ["ran"]


def test_a_log_handler_that_raises_changes_nothing(project, settings):
    settings.ADMINS, settings.EMAIL_BACKEND = [("Ops", "ops@example.com")], "no.such.Backend"
    job = Raise()

    ApplicationJob.execute(job.serialize())

    assert record_of(job).error_message == "boom"


def test_each_event_is_one_line_with_its_facts_in_extra(project, log):
    job = Echo.set(queue="mail").perform_later({"to": "ada"})
    ApplicationJob.execute(job.serialize())

    subject = f"tests.sample.jobs.Echo {job.job_id} [mail]"
    enqueued, started, finished = log.records
    assert enqueued.message == f"Enqueued {subject} with ({{'to': 'ada'}})"
    assert started.message == f"Started {subject}, attempt 1 with ({{'to': 'ada'}})"
    assert finished.message == f"Finished {subject} in {finished.duration * 1000:.1f} ms"
    assert (finished.name, finished.event, finished.attempt) == ("django.activejob", "finished", 1)
    assert (finished.job_id, finished.job_class) == (job.job_id, Echo.job_name)
    assert finished.queue_name == "mail"


def test_a_retry_is_a_warning_and_a_final_failure_mails_the_admins(inline, log, settings):
    settings.ADMINS = [("Ops", "ops@example.com")]

    with pytest.raises(RuntimeError) as caught:
        RaiseTwice.perform_later()

    retry, failure = [record for record in log.records if record.levelname != "INFO"]
    assert (retry.levelname, retry.exc_info) == ("WARNING", None)
    assert retry.message.endswith("in 3600 s, after attempt 1: RuntimeError: boom")
    assert (failure.levelname, failure.exc_info[1]) == ("ERROR", caught.value)
    [message] = mail.outbox
    assert "RaiseTwice" in message.subject and "raise RuntimeError(message)" in message.body


def test_any_error_can_be_recorded_and_the_next_job_runs(any_project):
    hows = ["str", "exit", "interrupt", "text", "long", "result"]
    jobs = {how: Misbehaves.perform_later(how) for how in hows}

    output = any_project.drain()

    records = {how: record_of(job) for how, job in jobs.items()}
    assert [record.state for record in records.values()] == ["failed"] * 5 + ["finished"]
    assert records["str"].error_class.endswith("Unprintable")
    assert records["exit"].error_class == "SystemExit"
    assert records["text"].error_message.startswith(r"nul \x00 surrogate \ud800 emoji ")
    assert records["text"].error_message.endswith(" 日本語\nsecond line")
    assert len(records["long"].error_message) == 5000
    assert "Kept no result" in output and "\nsecond line" not in output and len(output) < 50_000
