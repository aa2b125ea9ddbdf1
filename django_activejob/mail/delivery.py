"""Hand a message to the real backend, and tell a passing failure from a lasting one."""
import smtplib
import ssl
from contextlib import suppress
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.mail.backends import smtp
from django.utils.module_loading import import_string

from django_activejob import conf
from django_activejob.errors import MailNotSent, TemporaryMailError
from django_activejob.mail.message import QueuedMessage
from django_activejob.text import class_path

# Django's default is for ever. A server may take this long over a message that it then delivers.
SMTP_TIMEOUT = 600
_NEED_A_PERSON = (FileNotFoundError, PermissionError, ssl.SSLCertVerificationError)


def real_backend_class() -> Any:
    path = conf.get("EMAIL_BACKEND")
    try:
        backend_class = import_string(path)
    except ImportError as error:
        raise ImproperlyConfigured(
            f"ACTIVEJOB['EMAIL_BACKEND'] is {path!r}, which cannot be imported: {error}. "
            "Give a backend's dotted path, as EMAIL_BACKEND takes it."
        ) from error
    if hasattr(backend_class, "job_class"):
        raise ImproperlyConfigured(
            f"ACTIVEJOB['EMAIL_BACKEND'] is {path!r}, which only enqueues. Name the backend that "
            f"delivers there, such as {class_path(smtp.EmailBackend)!r}."
        )
    return backend_class


def real_backend(**options: Any) -> Any:
    backend = real_backend_class()(**options)
    if isinstance(backend, smtp.EmailBackend) and backend.timeout is None:
        backend.timeout = SMTP_TIMEOUT
    return backend


def deliver(message: QueuedMessage) -> list[str]:
    """Returns the recipients that an SMTP server refused while it accepted others."""
    backend = real_backend(fail_silently=False, **message.backend_options)
    try:
        backend.open()
        refused = _watch_for_refusals(backend)
        if backend.send_messages([message]) == 0:
            raise MailNotSent(f"{class_path(type(backend))} sent nothing, and did not say why.")
    except Exception as error:
        if _is_temporary(error):
            raise TemporaryMailError(f"{type(error).__name__}: {error}") from error
        raise
    finally:
        with suppress(Exception):  # A failed goodbye must not have the message sent again.
            backend.close()
    return list(refused)


def _watch_for_refusals(backend: Any) -> dict[str, Any]:
    """``sendmail`` returns them, and Django's backend drops that."""
    refused: dict[str, Any] = {}
    if isinstance(session := getattr(backend, "connection", None), smtplib.SMTP):
        send = session.sendmail
        setattr(session, "sendmail", lambda *args, **kwargs: refused.update(send(*args, **kwargs)))
    return refused


def _is_temporary(error: Exception) -> bool:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return any(code < 500 for code, _ in error.recipients.values())
    if isinstance(error, smtplib.SMTPResponseException):
        return error.smtp_code < 500
    if isinstance(error, smtplib.SMTPException):
        return isinstance(error, smtplib.SMTPServerDisconnected)
    # A backend that calls a web service with ``requests`` gives the response, if one came.
    if status := getattr(getattr(error, "response", None), "status_code", None):
        return status in (408, 429) or status >= 500
    return isinstance(error, OSError) and not isinstance(error, _NEED_A_PERSON)
