"""Send mail from a job::

    EMAIL_BACKEND = "django_activejob.mail.EmailBackend"
    ACTIVEJOB = {"EMAIL_BACKEND": "django.core.mail.backends.smtp.EmailBackend"}
"""
from django_activejob.mail.backend import EmailBackend
from django_activejob.mail.job import DeliverMail

__all__ = ["DeliverMail", "EmailBackend"]
