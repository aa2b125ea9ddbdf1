"""A queued message arrives as it would have without the queue."""
import re
from email import message_from_bytes
from email.mime.image import MIMEImage
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText

import pytest
from django.core import mail
from django.core.mail import BadHeaderError, EmailMessage, EmailMultiAlternatives
from django.db import transaction
from django.test import RequestFactory
from django.utils.translation import gettext_lazy, override
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from django_activejob import ApplicationJob
from tests.mail.conftest import QUEUED
from tests.sample.models import Order

SMTP = "django.core.mail.backends.smtp.EmailBackend"


def with_everything(cls=EmailMultiAlternatives):
    message = cls(
        gettext_lazy("Password reset"),
        "Grüße\nFrom here\n.\n" + "long " * 300,
        "Zoë <shop@example.com>",
        ["Ünal <to@example.com>"],
        cc=["cc@bücher.example"],
        bcc=["bcc@example.com"],
        reply_to=["help@example.com"],
        headers={"List-Unsubscribe": f"<https://example.com/{'a' * 120}>", "X-Order": 42},
    )
    message.attach_alternative('<p>Grüße <img src="cid:logo"></p>', "text/html")
    message.mixed_subtype = "related"
    logo = MIMEImage(bytes(range(256)) * 20, "png")
    logo.add_header("Content-ID", "<logo>")
    logo.add_header("Content-Disposition", "inline", filename="lögo.png")
    message.attach(logo)
    message.attach(MIMEMultipart("alternative", None, [MIMEText("é", _charset="latin-1")]))
    message.attach("Rechnung März.pdf", bytearray(range(256)))
    message.attach("rows.csv", "a;ä\r\n")
    headers = {"Date": "Mon, 6 Jun 2022 10:00:00 -0000", "Message-ID": "<inner@example.com>"}
    message.attach("fwd.eml", EmailMessage("Inner", "ß", headers=headers), "message/rfc822")
    return message


class Signed(EmailMultiAlternatives):
    def message(self):
        mime = super().message()
        mime["X-Signed-For"] = self.request.path
        return mime


def signed():
    message = with_everything(Signed)
    message.request = RequestFactory().get("/checkout/")
    return message


def in_latin_1():
    message = EmailMessage("é", "<b>é</b>", to=["to@example.com"])
    message.encoding, message.content_subtype = "iso-8859-1", "html"
    return message


def assert_arrives_unchanged(message, smtp_server, jobs):
    smtp_server.received.clear()
    with override("de"):
        mail.get_connection(SMTP).send_messages([message])
        assert message.send() == 1
    assert len(smtp_server.received) == 1

    jobs.drain()

    direct, queued = (
        (each.mail_from, each.rcpt_tos, without_what_is_random(each.content))
        for each in smtp_server.received
    )
    assert queued == direct


def without_what_is_random(content):
    return re.sub(rb"={15}\d+==|(?m:^(Date: .*|Message-ID: \s*<\d+.*))", b"", content)


@pytest.mark.parametrize("build", [with_everything, signed, in_latin_1])
def test_a_message_arrives_byte_for_byte_as_a_direct_one_does(smtp_server, jobs, build):
    assert_arrives_unchanged(build(), smtp_server, jobs)


@hypothesis_settings(max_examples=15)
@given(
    subject=st.text(st.characters(blacklist_categories=["C", "Zl", "Zp"])),
    body=st.text(),
    data=st.binary(),
)
def test_any_text_and_any_attachment_arrive_unchanged(smtp_server, jobs, subject, body, data):
    parts = [("a.bin", data, None), MIMEImage(data, "png"), MIMEText(body)]
    message = EmailMessage(subject, body, to=["to@example.com"], attachments=parts)

    assert_arrives_unchanged(message, smtp_server, jobs)


def test_a_backend_that_reads_attributes_finds_them(settings, jobs, project):
    settings.EMAIL_BACKEND = QUEUED
    settings.ACTIVEJOB = {"EMAIL_BACKEND": "django.core.mail.backends.locmem.EmailBackend"}
    message = with_everything()
    message.tags, message.context = ["receipt"], {"order": Order.objects.create()}

    message.send()
    Order.objects.all().delete()
    jobs.drain()

    [sent] = mail.outbox
    for name in ("subject", "body", "from_email", "to", "cc", "bcc", "alternatives", "tags"):
        assert getattr(sent, name) == getattr(message, name)
    assert sent.attachments[2:4] == message.attachments[2:4]
    assert sent.attachments[0].get_payload(decode=True) == bytes(range(256)) * 20


def test_a_providers_template_keeps_its_classes_attributes_and_no_subject(settings, jobs):
    class FromTemplate(EmailMessage):
        template_id = "welcome"

    settings.EMAIL_BACKEND = QUEUED
    settings.ACTIVEJOB = {"EMAIL_BACKEND": "django.core.mail.backends.locmem.EmailBackend"}

    FromTemplate(subject=None, to=["a@example.com"]).send()
    jobs.drain()

    assert (mail.outbox[0].template_id, mail.outbox[0].subject) == ("welcome", None)


def test_each_message_with_a_recipient_is_one_job(smtp_server, jobs):
    messages = [("Hi", "", None, to) for to in (["a@example.com"], [], ["b@example.com"])]

    assert mail.send_mass_mail(messages) == len(jobs.enqueued) == 2


def test_a_connections_options_reach_the_real_backend(smtp_server, jobs, settings):
    settings.EMAIL_PORT = "no port"
    connection = mail.get_connection(port=smtp_server.port)

    mail.send_mail("Hi", "", None, ["a@example.com"], connection=connection)
    jobs.drain()

    assert len(smtp_server.received) == 1


@pytest.mark.parametrize(
    "subject, to, error", [("a\nBcc: x", "a@example.com", BadHeaderError), ("", "a@@", ValueError)]
)
def test_a_bad_header_or_address_raises_in_the_caller(smtp_server, jobs, subject, to, error):
    with pytest.raises(error):
        mail.send_mail(subject, "", None, [to])

    jobs.assert_not_enqueued()


def test_a_rollback_drops_the_mail(smtp_server, jobs, project):
    with transaction.atomic():
        mail.send_mail("Hi", "", None, ["a@example.com"])
        transaction.set_rollback(True)

    assert jobs.drain() == 0


def test_a_message_too_large_for_a_job_is_sent_at_once(smtp_server, jobs, log):
    message = EmailMessage(to=["a@example.com"], attachments=[("a.bin", bytes(3_800_000), None)])

    assert message.send() == len(smtp_server.received) == 1
    jobs.assert_not_enqueued()
    assert "Sending a mail at once" in log.text


def test_a_stored_mail_opens_whole(smtp_server):
    stamps = [["Date", "Mon, 06 Jun 2022 10:00:00 -0000"], ["Message-ID", "<1@example.com>"]]
    html, part = ["<p>Hello</p>", "text/html"], ["a.txt", "Text", "text/plain"]
    content = ["Hi", "Hello", {"X-Order": "1"}, [html], [part], stamps, None, {}, None, {}]
    addresses = {"to": ["a@example.com"], "cc": [], "bcc": ["b@example.com"], "reply_to": []}
    message = {
        "_aj_serialized": "django_activejob.mail.QueuedMessage",
        **addresses,
        "from_email": "shop@example.com",
        "envelope": ["b@example.com"],
        "secret_content": content,
    }
    payload = {"job_class": "django_activejob.mail.DeliverMail", "arguments": [message]}

    ApplicationJob.deserialize(payload).perform_now()

    [received] = smtp_server.received
    mime = message_from_bytes(received.content)
    assert received.rcpt_tos == ["b@example.com"]
    assert [mime[name] for name in ("Subject", "X-Order", "Date")] == ["Hi", "1", stamps[0][1]]
    texts = [each.get_payload() for each in mime.walk() if not each.is_multipart()]
    assert texts == ["Hello", "<p>Hello</p>", "Text"]
