"""The three ways in which loading goes wrong, of which only the first reaches the rules."""
import json
import sys
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import pytz
from django.db import connection
from django.utils import timezone

from django_activejob import (
    ApplicationJob,
    DeserializationError,
    UnreadableJob,
    around_perform,
    before_perform,
    discard_on,
    operations,
)
from django_activejob.models import JobRecord
from tests.sample import values
from tests.sample.jobs import Echo, Noop, Note
from tests.sample.models import Order, Ticket
from tests.support import ledger
from tests.support.project import make_due, record_of, rewrite_payload


@discard_on(DeserializationError)
class DiscardsWhatIsGone(Echo):
    pass


@discard_on(Exception)
class DiscardsAll(Echo):
    pass


@discard_on(Exception)
class ReadsItsKeywordEarly(Echo):
    look = before_perform(lambda self: self.kwargs["value"])


class SwallowsAll(Echo):
    @around_perform
    def swallow(self):
        try:
            yield
        except Exception:
            pass


class CreatesItsRecordFirst(Echo):
    @around_perform
    def select_tenant(self):
        Order.objects.create(pk=self.metadata["pk"], name="just in time")
        yield


def summary(job):
    record = record_of(job)
    return record.state, record.executions, record.attempts.count()


def test_a_job_whose_record_was_deleted_is_discarded_and_the_cause_logged(any_project):
    order = Order.objects.create()
    job, unruled = DiscardsWhatIsGone.perform_later(order), Echo.perform_later(order)
    order.delete()

    output = any_project.drain()

    assert summary(job) == ("discarded", 1, 1)
    assert summary(unruled) == ("failed", 1, 1)
    assert record_of(job).error_class == "django_activejob.errors.RecordNotFound"
    [line] = [line for line in output.splitlines() if "Discarded" in line]
    assert job.job_id in line and "caused by DoesNotExist: Order matching query" in line


def test_a_serializer_that_finds_its_data_gone_reaches_the_rules(inline, log):
    DiscardsWhatIsGone.perform_later(values.Money(1, "DEM"))

    assert "Discarded" in log.text and "That currency is gone." in log.text


def test_arguments_load_after_around_perform_has_begun(project):
    order = Order.objects.create()
    job = CreatesItsRecordFirst.set(metadata={"pk": order.pk}).perform_later(order)
    order.delete()

    project.drain()

    assert record_of(job).result.name == "just in time"


def test_a_job_that_the_code_does_not_match_waits_with_no_attempt_used(project):
    mismatches = [
        (1, "DiscardsAll", "NotDeployedYet"),
        (1, '"arguments":[1]', '"arguments":[1,2]'),
        (1, "Europe/Berlin", "Mars/Olympus_Mons"),
        (values.Colour.RED, "RED", "BLUE"),
        (values.Colour.RED, "Colour", "Flavour"),
        (values.Box(1), '"content"', '"contents"'),
        (values.Point(1), '"y"', '"z"'),
        (values.Money(1, "EUR"), "MoneySerializer", "GoldSerializer"),
        (values.Money(1, "EUR"), '"currency"', '"unit"'),
        (Order.objects.create(), "sample.Order", "sample.Basket"),
    ]
    jobs = []
    for value, old, new in mismatches:
        jobs.append(DiscardsAll.perform_later(value))
        rewrite_payload(jobs[-1], old, new)
    jobs.append(SwallowsAll.perform_later(values.Colour.RED))
    rewrite_payload(jobs[-1], "RED", "BLUE")
    jobs.append(ReadsItsKeywordEarly.perform_later(value=1))
    rewrite_payload(jobs[-1], '"value"', '"old_name"')

    project.drain()

    assert [summary(job) for job in jobs] == [("retrying", 0, 0)] * len(jobs)
    assert "no member 'BLUE'" in record_of(jobs[3]).error_message


def test_a_field_that_a_deploy_added_gets_its_default():
    data = Echo([values.Box(1), values.Point(1, 2)]).serialize()
    del data["arguments"][0][0]["labels"], data["arguments"][0][1]["y"]

    assert ApplicationJob.deserialize(data).args == ([values.Box(1), values.Point(1)],)


def test_a_time_from_pytz_is_read_after_an_upgrade_has_removed_pytz(monkeypatch):
    data = Echo(pytz.timezone("Europe/Berlin").localize(datetime(2022, 10, 30, 2, 30))).serialize()
    monkeypatch.setitem(sys.modules, "pytz", None)

    [moment] = ApplicationJob.deserialize(data).args

    assert moment.isoformat() == "2022-10-30T02:30:00+01:00"
    assert moment.tzinfo == ZoneInfo("Europe/Berlin")


def test_a_job_whose_column_is_missing_runs_once_it_is_there(any_project):
    job = DiscardsAll.perform_later(Order.objects.create())
    rename = "ALTER TABLE sample_order RENAME COLUMN {} TO {}".format
    connection.cursor().execute(rename("name", "old_name"))
    try:
        any_project.drain()
    finally:
        connection.cursor().execute(rename("old_name", "name"))
    assert summary(job) == ("retrying", 0, 0)
    assert record_of(job).error_class.endswith("UnreadableJob")

    make_due()
    any_project.drain()

    assert summary(job) == ("finished", 1, 0)


def test_after_ten_minutes_an_unreadable_job_fails_whole_and_can_be_retried(postgresql_project):
    job = DiscardsAll.perform_later(values.Colour.RED)
    rewrite_payload(job, "RED", "BLUE")
    for minutes, state in [(9.9, "retrying"), (10, "failed")]:
        since = (timezone.now() - timedelta(minutes=minutes)).isoformat()
        JobRecord.objects.update(counters=json.dumps({"unreadable_since": since}))
        make_due()
        postgresql_project.drain()
        assert record_of(job).state == state

    rewrite_payload(job, "BLUE", "RED")
    operations.retry(JobRecord.objects.all(), by="a test")
    postgresql_project.drain()

    assert record_of(job).result == values.Colour.RED


def test_text_that_is_no_job_fails_at_once_and_stops_nothing(any_project):
    texts = [
        "",
        "{not json",
        "[]",
        '{"job_class": 5}',
        '{"job_class": "a", "arguments": 1}',
        "[" * 5000,
    ]
    jobs = [Noop.perform_later() for _ in texts]
    for job, text in zip(jobs, texts):
        JobRecord.objects.filter(job_id=job.job_id).update(payload=text)
    Note.perform_later()

    any_project.drain()

    assert [summary(job) for job in jobs] == [("failed", 1, 1)] * len(texts)
    assert [record_of(job).payload for job in jobs] == texts
    assert ledger.read() == ["ran"]


def test_a_job_waits_for_the_database_that_holds_its_record(any_project):
    job = DiscardsAll.perform_later(Ticket.objects.using("other").create())
    databases = any_project.server.databases()
    databases["other"]["NAME"] = "/no/such/database"

    any_project.drain(settings={"DATABASES": databases})

    assert summary(job) == ("retrying", 0, 0)
    assert record_of(job).error_class.endswith("DatabaseUnavailable")
    make_due()
    any_project.drain()
    assert summary(job) == ("finished", 1, 0)


@pytest.mark.parametrize(
    "fields",
    [
        {"job_class": "this.Job"},
        {"job_class": "Job", "job_module": "this"},
        {"job_class": "subprocess.Popen"},
        {"job_class": "tests.sample.values.Box"},
        {"arguments": [{"_aj_serialized": "this.Serializer"}]},
        {"arguments": [{"_aj_serialized": "Python::Enum", "_aj_class": "this.E", "name": "A"}]},
        {"arguments": [{"_aj_serialized": "Python::Dataclass", "_aj_class": "subprocess.Popen"}]},
    ],
)
def test_a_payload_imports_only_project_code_and_builds_only_what_it_may(fields):
    with pytest.raises(UnreadableJob):
        ApplicationJob.deserialize({**Noop().serialize(), **fields}).args

    assert "this" not in sys.modules
