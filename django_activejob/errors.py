"""Every error that the package raises."""


class ActiveJobError(Exception):
    """The root of this package's errors."""


class InvalidOption(ActiveJobError, TypeError, ValueError):
    """``set()``, a rule, a callback or a class attribute was given something it cannot use."""


class InvalidArguments(ActiveJobError, TypeError):
    """The arguments do not fit the signature of ``perform``."""


class EnqueueError(ActiveJobError):
    """The job cannot be enqueued, whatever its arguments."""


class InvalidStep(ActiveJobError):
    """``step``, ``iterate`` or ``report_progress`` cannot be used in that way."""


class SerializationError(ActiveJobError, TypeError):
    """A value cannot travel with a job."""


class DeserializationError(ActiveJobError):
    """The data that an argument stands for is gone. Rules see this error."""


class RecordNotFound(DeserializationError):
    """A model instance was deleted after the job was enqueued."""


class UnreadableJob(ActiveJobError):
    """This process's code does not match the job, as in mid-deploy. Rules never see it."""


class MalformedJob(ActiveJobError):
    """What was delivered is no job at all."""


class ForeignEntry(MalformedJob):
    """What was delivered is another program's job."""


class BrokerUnavailable(ActiveJobError):
    """A broker refused a request, or did not answer it. The text holds no password."""


class DatabaseUnavailable(ActiveJobError):
    """The database that holds an argument cannot be reached. Rules never see it."""


class UnfinishedTransaction(ActiveJobError):
    """``perform`` returned inside a transaction that it had opened, so its writes were undone."""


class WorkerCrashed(ActiveJobError):
    """The job's process kept dying while it ran alone. Rules never see it."""


class Abort(ActiveJobError):
    """Raise this in a callback to stop the job from being enqueued or performed."""


class MailNotSent(ActiveJobError):
    """The real mail backend did not take a message."""


class TemporaryMailError(MailNotSent):
    """It may take it later. Its own error is the cause."""


class JobTimeout(BaseException):
    """The job ran for longer than its ``timeout``. ``except Exception`` does not catch it."""


class JobCancelled(BaseException):
    """A person has cancelled the job. ``except Exception`` does not catch it, nor do rules."""

    def __str__(self) -> str:
        return "A person cancelled the job while it ran."
