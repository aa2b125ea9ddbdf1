"""Secrets reach the job, and nobody who reads about it."""
import json
import unicodedata
from unittest import mock

import pytest
from django.core import mail
from hypothesis import given
from hypothesis import strategies as st

from django_activejob import ApplicationJob
from django_activejob.models import JobRecord
from tests.sample.jobs import Noop
from tests.sample.values import Box, Point
from tests.support.project import jobs_command, rewrite_payload

SECRET = "s3cr3t'\\é"
TRACE = "s3cr3t"


class Connect(ApplicationJob):
    track_status = True

    def perform(self, user, password="", *rest, **options):
        told = (user, password, rest, options, self.metadata)
        try:
            raise KeyError(told)
        except KeyError as error:
            raise ValueError(f"Refused {told} with {password}") from error


class Private(Connect):
    log_arguments = False


class Authorizes(ApplicationJob):
    def perform(self, authorization):
        self.metadata["token"] = f"renewed{TRACE}"[::-1]
        raise ValueError("ada", authorization.split()[1], self.metadata["token"])


class Issue(ApplicationJob):
    track_status = True

    def perform(self):
        return {"name": "ada", "access_token": SECRET}


def all_that_people_see(job, log):
    ApplicationJob.execute(job.serialize())
    record = JobRecord.objects.get()
    return "\n".join(
        [
            log.text,
            *(str(each.message()) for each in mail.outbox),
            record.error_message,
            *record.attempts.values_list("traceback", flat=True),
            jobs_command("show", record.job_id),
            jobs_command("show", record.job_id, "--json"),
            jobs_command("list", "--json"),
        ]
    )


@pytest.mark.parametrize(
    "job",
    [
        Connect("ada", SECRET),
        Connect("ada", password=SECRET.encode()),
        Connect("ada", Api_Key=[SECRET]),
        Connect("ada", headers={"Authorization": SECRET}),
        Connect("ada", headers={b"Cookie": SECRET, 1: 2}),
        Connect("ada", box=Box(Point({"sentry_dsn": SECRET}))),
        Connect("ada", url=f"redis://:{TRACE}@cache:6379/0"),
        Connect("ada", url=f"postgres://me:p@{TRACE}/x@db/shop"),
        Connect("ada", url=f"https://example.com/?page=2&token={TRACE}"),
        Connect("ada", url=f"smtp://me@example.com:{TRACE}@mail"),
        Connect("ada", url=f"redis://:123/{TRACE}@cache"),
        Connect("ada", url=f"https://example.com/#access_token={TRACE}"),
        Connect("ada", headers=[("Authorization", SECRET)]),
        Connect("ada", api_keys={SECRET: 1}),
        Authorizes(authorization=f"Bearer {TRACE}"),
        Connect("ada", then=Connect("bob", SECRET)),
        Connect("ada", then=Private(SECRET)),
        Connect("ada").set(metadata={"credentials": SECRET}),
        Issue(),
    ],
)
def test_a_secret_shows_nowhere_and_the_rest_does(project, log, settings, job):
    settings.ADMINS = [("Ops", "ops@example.com")]

    seen = all_that_people_see(job, log)

    assert TRACE not in seen and TRACE[::-1] not in seen
    assert "ada" in seen and "********" in seen


@pytest.mark.parametrize("extra", [1, object()])
def test_perform_now_logs_no_secret_whether_or_not_it_could_be_serialized(log, extra):
    with pytest.raises(ValueError):
        Connect.perform_now("ada", TRACE, extra)

    assert "Failed" in log.text and TRACE not in log.text


def test_masking_follows_perform_when_a_test_has_replaced_it(adapter, log):
    class Login(Connect):
        pass

    with mock.patch.object(Login, "perform"):
        Login.perform_later("ada")
    Login.perform_later("ada", TRACE)

    assert log.messages[-1].endswith("with ('ada', ********)")


def test_log_arguments_false_hides_every_value(project, log):
    job = Private("lovelace", colour="ochre").set(metadata={"tenant": "analytical"})

    seen = all_that_people_see(job, log)

    assert not any(word in seen for word in ("lovelace", "ochre", "analytical"))
    assert "Refused" in seen


def test_an_unknown_class_shows_only_the_types_of_its_arguments(project):
    job = Connect.perform_later("lovelace", [TRACE], size=1815)
    rewrite_payload(job, "Connect", "Gone")

    shown = json.loads(jobs_command("show", job.job_id, "--json"))["arguments"]

    assert [(each["name"], each["value"]) for each in shown] == [
        (None, "<str>"),
        (None, "<list>"),
        ("size", "<int>"),
    ]


def test_a_short_secret_is_cut_only_where_it_stands_alone(project):
    ApplicationJob.execute(Connect("ada", "a").serialize())

    assert JobRecord.objects.get().error_message.startswith("Refused ('ada', '********'")


def test_an_address_with_a_port_is_not_taken_for_a_password(adapter, log):
    Noop.perform_later("http://example.com:8000/users/a@example.com")

    assert "'http://example.com:8000/users/a@example.com'" in log.text


@given(st.text(st.characters(blacklist_categories=())))
def test_no_text_can_break_out_of_its_log_line(inline, log, text):
    log.clear()

    with pytest.raises(ValueError):
        Connect.perform_later(text, **{f"x{text}": Box({text: text})})

    printed = "".join([*log.messages, str(log.records[-1].exc_info[1])])
    assert not {"Cc", "Cs", "Zl", "Zp"} & set(map(unicodedata.category, printed))
