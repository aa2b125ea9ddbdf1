"""Queued mail, and the test helpers: ``python -m tests.benchmarks.mail_and_helpers``."""
import time

from django.core import mail
from django.db import transaction

from django_activejob.testing import Jobs
from tests.benchmarks.tables import print_table
from tests.sample.jobs import Rename
from tests.sample.models import Order
from tests.support.project import Project, migrate
from tests.support.servers import PostgreSQL
from tests.support.smtp import MailServer

MAILS = {"A short one": (2000, 0), "With 1 MB attached": (40, 1_000_000)}


def milliseconds(work, *arguments, **keywords):
    began = time.perf_counter()
    work(*arguments, **keywords)
    return (time.perf_counter() - began) * 1000


def send(count, size, backend=None):
    for _ in range(count):
        parts = [("a.pdf", bytes(size), None)] * bool(size)
        options = {"attachments": parts, "connection": mail.get_connection(backend)}
        mail.EmailMessage("Your order", "Thank you. " * 50, to=["a@example.com"], **options).send()


def for_mail(project, count, size):
    with MailServer() as server:
        project.configure(
            EMAIL_BACKEND="django_activejob.mail.EmailBackend",
            EMAIL_HOST="127.0.0.1",
            EMAIL_PORT=server.port,
        )
        times = [
            milliseconds(send, count, size, "django.core.mail.backends.smtp.EmailBackend"),
            milliseconds(send, count, size),
            milliseconds(project.drain, "-v0"),
        ]
        assert len(server.received) == 2 * count
    return [each / count for each in times]


def for_helpers(count):
    with transaction.atomic(), Jobs().recording() as jobs:
        orders = Order.objects.bulk_create(Order() for _ in range(count))
        return [
            milliseconds(lambda: list(map(Rename.perform_later, orders))),
            milliseconds(jobs.assert_enqueued, Rename, args=[orders[-1]], count=1),
            milliseconds(jobs.drain),
        ]


if __name__ == "__main__":
    with PostgreSQL(durable=True) as database:
        migrate(database.databases())
        with Project(database) as project:
            print_table(
                ["Milliseconds a mail", "Sent directly", "Enqueued", "Delivered by a worker"],
                [(label, *for_mail(project, *kind)) for label, kind in MAILS.items()],
            )
            print_table(
                ["Milliseconds in a test", "To enqueue", "`assert_enqueued`", "`drain`"],
                [(f"{count:,} jobs", *for_helpers(count)) for count in (100, 1000, 10_000)],
            )
