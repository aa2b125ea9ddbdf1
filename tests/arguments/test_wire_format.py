"""Payloads are ActiveJob's."""
import json
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from django_activejob import ApplicationJob
from tests.sample.jobs import Noop

TOKYO = ZoneInfo("Asia/Tokyo")


def rails(serializer, **fields):
    return {"_aj_serialized": f"ActiveJob::Serializers::{serializer}Serializer", **fields}


def test_the_job_hash_has_activejobs_fields(adapter):
    job = Noop.set(priority=2).perform_later(7, {"a": None}, mode="fast")

    data = json.loads(json.dumps(job.serialize()))

    assert datetime.fromisoformat(data.pop("enqueued_at").replace("Z", "+00:00")) == job.enqueued_at
    assert data == {
        "job_class": "tests.sample.jobs.Noop",
        "job_id": job.job_id,
        "provider_job_id": None,
        "queue_name": "default",
        "priority": 2,
        "arguments": [
            7,
            {"a": None, "_aj_symbol_keys": []},
            {"mode": "fast", "_aj_ruby2_keywords": ["mode"]},
        ],
        "executions": 0,
        "exception_executions": {},
        "locale": "en-us",
        "timezone": "Europe/Berlin",
        "scheduled_at": None,
    }


@pytest.mark.parametrize(
    "value, encoded",
    [
        (date(2022, 2, 3), rails("Date", value="2022-02-03")),
        (Decimal("4.50"), rails("BigDecimal", value="4.50")),
        (range(2, 6), rails("Range", begin=2, end=6, exclude_end=True)),
        (
            timedelta(minutes=2),
            rails("Duration", value=120, parts=[[rails("Symbol", value="seconds"), 120]]),
        ),
        (
            datetime(2022, 2, 3, 4, 5, tzinfo=TOKYO),
            rails("TimeWithZone", value="2022-02-03T04:05:00+09:00", time_zone="Asia/Tokyo"),
        ),
    ],
)
def test_values_that_rails_has_are_written_in_its_form(value, encoded):
    assert Noop(value).serialize()["arguments"] == [encoded]


@pytest.mark.parametrize(
    "encoded, value",
    [
        (rails("Symbol", value="paid"), "paid"),
        (rails("BigDecimal", value="0.45e1"), Decimal("4.5")),
        (rails("Range", begin=2, end=6, exclude_end=False), range(2, 7)),
        (rails("Duration", value=0.5, parts=[]), timedelta(milliseconds=500)),
        (
            rails("Time", value="2022-02-03T04:05:06.000007891Z"),
            datetime(2022, 2, 3, 4, 5, 6, 7, timezone.utc),
        ),
        (
            rails("DateTime", value="2022-02-03T04:05:00+09:00"),
            datetime(2022, 2, 3, 4, 5, 0, 0, TOKYO),
        ),
        ({"a": 1, "_aj_hash_with_indifferent_access": True}, {"a": 1}),
        ({"a": 1}, {"a": 1}),
    ],
)
def test_what_rails_writes_is_read(encoded, value):
    job = ApplicationJob.deserialize({"job_class": Noop.job_name, "arguments": [encoded]})

    assert job.args == (value,)


def test_unknown_fields_are_kept():
    job = ApplicationJob.deserialize({**Noop().serialize(), "resumptions": 2})

    assert job.serialize()["resumptions"] == 2
