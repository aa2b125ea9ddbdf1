"""The states of a job, and what one run of it came to."""
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _

if TYPE_CHECKING:
    from django_activejob.core.job import ApplicationJob


class State(TextChoices):
    SCHEDULED = "scheduled", _("Scheduled")
    QUEUED = "queued", _("Queued")
    BLOCKED = "blocked", _("Blocked")
    RUNNING = "running", _("Running")
    RETRYING = "retrying", _("Retrying")
    FINISHED = "finished", _("Finished")
    FAILED = "failed", _("Failed")
    DISCARDED = "discarded", _("Discarded")


@dataclass(slots=True)
class Outcome:
    job: "ApplicationJob"
    state: State
    result: Any = None
    error: BaseException | None = None
    handler_error: BaseException | None = None  # Raised while the first was being dealt with.
    retry_at: datetime | None = None
    attempts: tuple[int | None, int | None] = None, None  # Used and allowed, if a rule retries.
    postponed: bool = False  # It could not be loaded, or was suspended, so no attempt was used.
    is_old_news: bool = False  # Another has just been postponed for the same cause.
    duration: float = 0

    def raise_if_failed(self) -> None:
        """For a run in its caller, where no deploy or repair can follow a postponement either."""
        error = self.handler_error or self.error
        if (self.state is State.FAILED or self.postponed) and error is not None:
            raise error


class Superseded(BaseException):
    """Another run has this job now. It ends this one with no outcome, past all rules."""


class Suspended(BaseException):
    """Ends a run at a checkpoint: for the retry that it has asked for, or with no attempt used."""
