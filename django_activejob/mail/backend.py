"""The backend that Django's mail functions call."""
from typing import Any, Iterable

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend

from django_activejob.core import payloads, registry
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
        queued = QueuedMessage.copy_of(message, self._options)
        try:
            job = self.job_class.perform_later(queued)
        except SerializationError as error:  # It is too large, and still a mail that Django sends.
            logger.warning("Sending a mail at once, since it does not fit in a job: %s", error)
            return self._send_at_once(message)
        except Exception as error:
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
    return _is_from_mail_admins(message) or _is_caused_by_a_mail_job()


def _is_from_mail_admins(message: EmailMessage) -> bool:
    admins = [each[1] for each in settings.ADMINS]
    has_their_addresses = (message.from_email, message.to) == (settings.SERVER_EMAIL, admins)
    has_their_prefix = str(message.subject).startswith(str(settings.EMAIL_SUBJECT_PREFIX))
    return bool(admins) and has_their_addresses and has_their_prefix


def _is_caused_by_a_mail_job() -> bool:
    """In its run, or in that of a job which it has enqueued, as a receiver of its failure may."""
    if (job := running_job.get()) is None:
        return False
    parent = payloads.of(job).get(payloads.ENQUEUED_BY) or {}
    mail_jobs = {cls.job_name for cls in registry.all_classes() if issubclass(cls, DeliverMail)}
    return not mail_jobs.isdisjoint([job.job_name, parent.get("job_class")])
