"""How long a retry waits."""
from datetime import datetime, timedelta, timezone
from email.utils import format_datetime
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from django_activejob import ApplicationJob, InvalidOption, parse_retry_after, retry_on
from django_activejob.models import JobRecord
from tests.support.project import make_due, record_of


class RateLimited(Exception):
    retry_after = 10


class Limited(ApplicationJob):
    def perform(self):
        raise RateLimited


@retry_on(RateLimited, wait=lambda executions, error: error.retry_after + executions)
class AsksTheError(Limited):
    pass


@retry_on(RateLimited, wait=lambda executions: executions * 2)
class Doubles(Limited):
    pass


class Policy:
    def __call__(self, executions, error):
        return executions + error.retry_after

    def method(self, executions):
        return executions


def capped(n, cap=300):
    return min(n * 1000, cap)


def wait_of(record):
    return (record.scheduled_at - record.attempts.last().failed_at).total_seconds()


def fail_once(wait, earlier_failures=0, **options):
    cls = retry_on(RateLimited, wait=wait, **options)(type("Once", (Limited,), {}))
    job = cls()
    counts = {f"[{__name__}.RateLimited]": earlier_failures}
    ApplicationJob.execute({**job.serialize(), "exception_executions": counts})
    return record_of(job)


def test_a_callable_sets_each_wait(any_project):
    jobs, waits = [AsksTheError.perform_later(), Doubles.perform_later()], []

    for _ in range(3):
        any_project.drain()
        waits.append([round(wait_of(record_of(job))) for job in jobs])
        assert set(JobRecord.objects.values_list("state", flat=True)) == {"retrying"}
        make_due()

    assert waits == [[11, 2], [12, 4], [13, 6]]


@pytest.mark.parametrize(
    "wait, seconds",
    [
        (lambda: 7, 7),
        (lambda n=0: n, 2),
        (lambda *args: len(args), 1),
        (lambda n, anything: anything.retry_after, 10),
        (lambda n, exc=None: exc.retry_after, 10),
        (lambda n, *, error: error.retry_after, 10),
        (capped, 300),
        (partial(capped, cap=40), 40),
        (Policy(), 12),
        (Policy().method, 2),
        (lambda: timedelta(minutes=1), 60),
        (lambda: datetime.now(timezone.utc) + timedelta(hours=1), 3600),
        (lambda: datetime(2000, 1, 1), 0),
        (lambda: -5, 0),
    ],
)
def test_a_callable_gets_what_its_signature_asks_for_and_no_jitter(project, wait, seconds):
    assert round(wait_of(fail_once(wait, earlier_failures=1, jitter=1))) == seconds


def test_polynomially_longer_is_rails_curve(project):
    records = [fail_once(" Polynomially_Longer", n, jitter=0) for n in range(4)]

    assert [round(wait_of(record)) for record in records] == [3, 18, 83, 258]


def test_jitter_spreads_a_fixed_wait_upwards(project):
    waits = [round(wait_of(fail_once(timedelta(seconds=1000)))) for _ in range(20)]

    assert 1000 <= min(waits) < max(waits) <= 1150


def test_attempts_none_has_no_limit(project):
    assert fail_once(1, earlier_failures=10**6, attempts=None).state == "retrying"


@pytest.mark.parametrize(
    "result", [None, "10", float("nan"), float("inf"), 10**30, datetime(9999, 1, 1)]
)
def test_an_unusable_result_fails_the_job_with_the_first_error_kept(project, result):
    record = fail_once(lambda: result)

    assert (record.state, record.error_class) == ("failed", f"{__name__}.RateLimited")
    assert "The result of wait" in record.error_message


@pytest.mark.parametrize(
    "wait, message",
    [
        (lambda error: 1, r"first parameter.*\(executions, error\)"),
        (lambda e=None, n=0: 1, "first parameter"),
        (lambda a, b, c: 1, r"must take \(\), \(executions\) or \(executions, error\)"),
        (lambda n, *, cap: 1, "must take"),
        ("polynomial_longer", "Did you mean 'polynomially_longer'"),
        (-1, "zero or more"),
        (None, "not None"),
    ],
)
def test_a_wait_that_fits_no_form_is_refused_when_the_class_is_defined(wait, message):
    with pytest.raises(InvalidOption, match=rf"@retry_on\(RateLimited\): wait .*{message}"):
        retry_on(RateLimited, wait=wait)


@pytest.mark.parametrize(
    "header, seconds",
    [
        ("120", 120),
        (b" 1.5 ", 1.5),
        (30, 30),
        ("0", 0),
        ("Sunday, 06-Nov-94 08:49:37 GMT", 0),
        ("Sun Nov  6 08:49:37 1994", 0),
        *((text, None) for text in (None, "", "soon", "-1", "nan", "9" * 400)),
    ],
)
def test_parse_retry_after(header, seconds):
    assert parse_retry_after(header) == seconds


def test_parse_retry_after_counts_to_a_date():
    header = format_datetime(datetime.now(timezone.utc) + timedelta(hours=1), usegmt=True)

    assert parse_retry_after(header) == pytest.approx(3600, abs=30)


@given(st.text() | st.from_regex(r"\w{3}, \d\d Oct \d{1,9} \d\d:\d\d:\d\d [+-]\d{1,9}"))
def test_parse_retry_after_never_raises(header):
    seconds = parse_retry_after(header)

    assert seconds is None or seconds >= 0
