"""The job that delivers one message."""
from django.views.decorators.debug import sensitive_variables

from django_activejob.core.job import ApplicationJob
from django_activejob.core.rules import retry_on
from django_activejob.errors import TemporaryMailError
from django_activejob.mail.delivery import deliver
from django_activejob.mail.message import QueuedMessage


# About a day and a half in all.
@retry_on(TemporaryMailError, wait="polynomially_longer", attempts=15)
class DeliverMail(ApplicationJob):
    """Subclass it to choose a queue or rules, and name that in a backend's ``job_class``."""

    job_name = "django_activejob.mail.DeliverMail"

    _forgets_arguments = True

    @sensitive_variables()
    def perform(self, message: QueuedMessage) -> None:
        if refused := deliver(message):
            # A retry of this job would send the others a second copy.
            type(self).set(queue=self.queue_name).perform_later(message.only_for(refused))
