"""Queued mail through real workers, and what is left of it afterwards."""
import re
from email import message_from_bytes

import pytest
from django.contrib.auth.models import User
from django.core import mail
from django.test import Client

from django_activejob.models import Attempt, JobRecord
from tests.support import admin
from tests.support.project import jobs_command, make_due, states

BODY = "Your code is 271828."


def send():
    mail.send_mail("Code 314159", BODY, None, ["a@example.com"], html_message=f"<p>{BODY}</p>")


def has_no_trace(text):
    return not re.search("271828|314159", str(text))


def rows():
    return [*JobRecord.objects.values(), *Attempt.objects.values()]


def test_a_password_reset_is_sent_by_the_worker_and_not_kept(smtp_server, any_project):
    any_project.configure(**smtp_server.settings)
    User.objects.create_user("ada", "ada@example.com", "old")

    Client().post("/accounts/password_reset/", {"email": "ada@example.com"})
    assert (states(), smtp_server.received) == ({"queued": 1}, [])
    output = any_project.drain()

    [received] = smtp_server.received
    link = re.search(r"/accounts/reset/\S+", received.content.decode())[0]
    assert Client().get(link).status_code == 302
    assert states() == {"finished": 1} and link not in f"{output}{rows()}"


def test_on_a_broker_a_mail_that_was_retried_is_not_kept(smtp_server, broker_project):
    broker_project.configure(**smtp_server.settings)
    smtp_server.replies = ["451 Try later"]
    send()

    output = broker_project.drain("-v2")
    make_due()
    send()
    output += broker_project.drain("-v2")

    redis = broker_project.redis
    assert len(smtp_server.received) == 2 and JobRecord.objects.get().state == "finished"
    assert has_no_trace([output, rows(), [redis.dump(key) for key in redis.keys()]])


def test_rqworker_leaves_no_sent_mail_in_redis(smtp_server, project, redis_server):
    project.use("rq", redis_server).configure(**smtp_server.settings)
    send()

    project.manage("rqworker", "--burst").succeed()

    assert len(smtp_server.received) == 1 and project.redis.keys("rq:job:*") == []


@pytest.mark.parametrize("through_a_thread", [False, True])
def test_a_failed_mail_is_reported_once_without_its_body_and_can_be_retried(
    smtp_server, project, log, through_a_thread
):
    handler = {"class": "django.utils.log.AdminEmailHandler", "include_html": True}
    if through_a_thread:
        handler["class"] = "tests.sample.log_handlers.MailsFromAnotherThread"
    logging = {"version": 1, "handlers": {"mail": handler | {"level": "ERROR"}}}
    logging |= {"loggers": {"django": {"handlers": ["mail"]}}, "disable_existing_loggers": False}
    project.configure(**smtp_server.settings, ADMINS=[("Ada", "ada@example.com")])
    smtp_server.replies = [f"554 We refuse {BODY}"] + ["554 No"] * 5
    send()

    output = project.drain(settings={"LOGGING": logging})

    record, client = JobRecord.objects.get(), admin.superuser()
    [_, report] = smtp_server.refused
    pages = [admin.text(client.get(url)) for url in (admin.page_url(record), *admin.SUMMARIES)]
    shown = jobs_command("show", str(record.job_id), "--json")
    assert "a@example.com" in pages[0] and "554" in pages[0]
    texts = [part.get_payload(decode=True) for part in message_from_bytes(report.content).walk()]
    assert has_no_trace([log.text, output, pages, shown, texts])

    smtp_server.replies.clear()
    jobs_command("retry", str(record.job_id), "--no-input")
    project.drain()
    assert BODY.encode() in smtp_server.received[0].content and has_no_trace(rows())
