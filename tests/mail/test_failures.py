import smtplib
from email import message_from_bytes

import pytest
from django.core import checks, mail
from django.dispatch import receiver
from django.utils import timezone
from freezegun import freeze_time

from django_activejob import ApplicationJob, signals
from django_activejob.errors import TemporaryMailError
from django_activejob.mail import DeliverMail
from tests.mail.conftest import QUEUED
from tests.support.servers import free_port


def send(*recipients):
    return mail.send_mail("Hi", "The body", None, recipients or ["a@example.com"])


@pytest.mark.parametrize("reply", ["451 Try later", "421 Closing"])
def test_a_temporary_refusal_is_retried(smtp_server, jobs, reply):
    smtp_server.replies = [reply] * 2
    send()

    assert (jobs.drain(), len(smtp_server.received)) == (3, 1)


def test_a_server_that_is_down_is_tried_for_a_day_and_a_half(smtp_server, jobs, settings):
    settings.EMAIL_PORT = free_port()
    send()

    with pytest.raises(TemporaryMailError, match="ConnectionRefusedError"):
        jobs.drain()

    waits = [job.scheduled_at - job.enqueued_at for job in jobs.performed[1:]]
    assert 35 < sum(wait.total_seconds() for wait in waits) / 3600 < 41


def test_a_permanent_refusal_fails_at_once(smtp_server, jobs):
    smtp_server.replies = ["554 Spam"]
    send()

    with pytest.raises(smtplib.SMTPDataError):
        jobs.drain()
    jobs.assert_performed(DeliverMail, count=1)


def test_a_recipient_that_is_put_off_gets_it_later_and_the_others_only_once(smtp_server, jobs):
    refusals = {"grey@example.com": ["450 Later"] * 2, "gone@example.com": ["550 Unknown"] * 9}
    smtp_server.replies_by_recipient = refusals
    send("a@example.com", *refusals)

    with pytest.raises(smtplib.SMTPRecipientsRefused, match="gone@example.com"):
        jobs.drain()

    first, second = smtp_server.received
    assert (first.rcpt_tos, second.rcpt_tos) == (["a@example.com"], ["grey@example.com"])
    assert first.content == second.content


def test_a_message_keeps_the_date_of_the_call(smtp_server, jobs):
    with freeze_time(timezone.now().replace(2022, 6, 6)):
        send()
    jobs.drain()

    assert "06 Jun 2022" in message_from_bytes(smtp_server.received[0].content)["Date"]


class Alert(ApplicationJob):
    def perform(self):
        mail.send_mail("A mail has failed", "", None, ["support@example.com"], fail_silently=True)


@pytest.mark.parametrize("tell", [Alert.perform_now, Alert.perform_later])
def test_a_receivers_mail_about_a_failed_mail_is_no_job(smtp_server, jobs, tell):
    @receiver(signals.job_failed, sender=DeliverMail)
    def tell_support(**details):
        tell()

    smtp_server.replies = ["554 No"] * 5
    send()

    with pytest.raises(smtplib.SMTPDataError):
        jobs.drain()
    jobs.drain()
    assert len(smtp_server.refused) == 2


def test_a_missing_certificate_fails_at_once(smtp_server, jobs, settings, tmp_path):
    settings.EMAIL_USE_SSL, settings.EMAIL_SSL_CERTFILE = True, tmp_path / "missing.pem"
    send()

    with pytest.raises(FileNotFoundError):
        jobs.drain()


def test_mail_to_the_admins_is_sent_at_once(smtp_server, jobs, settings):
    settings.ADMINS = [("Ada", "ada@example.com")]

    mail.mail_admins("The database is down", "")
    send("ada@example.com")

    assert (len(smtp_server.received), len(jobs.enqueued)) == (1, 1)


@pytest.mark.parametrize(
    "path, words", [(QUEUED, "only enqueues"), ("no.Backend", "cannot be imported")]
)
def test_a_check_refuses_a_backend_that_cannot_deliver(settings, path, words):
    settings.EMAIL_BACKEND, settings.ACTIVEJOB = QUEUED, {"EMAIL_BACKEND": path}

    [error] = checks.run_checks(tags=["activejob"])

    assert error.id == "activejob.E013" and words in error.msg
