"""The backend that Django's mail functions call."""
from typing import Any, Iterable

from django import db
from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend

from django_activejob.core.calling import running_job
from django_activejob.core.events import logger
from django_activejob.errors import SerializationError
from django_activejob.mail.delivery import real_backend
from django_activejob.mail.job import DeliverMail
from django_activejob.mail.message import QueuedMessage


class EmailBackend(BaseEmailBackend):
    """Makes a job of each message. Its options, such as ``host``, go to the real backend."""

    job_class: type[DeliverMail] = DeliverMail

    def __init__(self, fail_silently: bool = False, **options: Any) -> None:
        super().__init__(fail_silently=fail_silently)
        self._options = {name: value for name, value in options.items() if value is not None}

    def send_messages(self, email_messages: Iterable[EmailMessage]) -> int:
        """Returns how many were enqueued or sent."""
        return sum(self._send(message) for message in email_messages or () if message.recipients())

    def _send(self, message: EmailMessage) -> int:
        if _may_report_trouble(message):
            return self._send_at_once(message)
        try:
            job = self.job_class.perform_later(QueuedMessage.copy_of(message, self._options))
        except SerializationError as error:  # It is too large, and still a mail that Django sends.
            logger.warning("Sending a mail at once, since it does not fit in a job: %s", error)
            return self._send_at_once(message)
        except db.Error as error:
            if not self.fail_silently:
                raise
            logger.warning("Could not enqueue a mail: %s", type(error).__name__)
            return 0
        return int(job is not None)

    def _send_at_once(self, message: EmailMessage) -> int:
        backend = real_backend(fail_silently=self.fail_silently, **self._options)
        return backend.send_messages([message]) or 0


def _may_report_trouble(message: EmailMessage) -> bool:
    """As a job, its own failure would be reported in turn, and a rollback or outage drop it."""
    is_from_mail_admins = (
        message.from_email == settings.SERVER_EMAIL
        and message.to == [address for _, address in settings.ADMINS]
        and str(message.subject).startswith(str(settings.EMAIL_SUBJECT_PREFIX))
    )
    return is_from_mail_admins or isinstance(running_job.get(), DeliverMail)
