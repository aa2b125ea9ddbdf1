"""What an operator can see and do. The admin, the command line and the metrics all call this."""
from django_activejob.operations.actions import (
    DISCARDABLE,
    RETRYABLE,
    Mark,
    can_discard,
    can_retry,
    discard,
    resend,
    retry,
)
from django_activejob.operations.batches import BATCHES_PER_PAGE, BatchStatus, batch_status, batches
from django_activejob.operations.browsing import Selection, related_to, summaries
from django_activejob.operations.causes import causes_of
from django_activejob.operations.counting import (
    any_is_cut,
    counts_by_state,
    in_useful_order,
    total_of,
)
from django_activejob.operations.details import Details, details_of
from django_activejob.operations.finding import (
    HasNoRow,
    NotFound,
    find,
    job_id_in,
    matching,
    state_named,
)
from django_activejob.operations.health import health
from django_activejob.operations.job_classes import job_classes
from django_activejob.operations.pausing import (
    doubt_about,
    nearest_to,
    pause,
    pauses,
    queue_named,
    resume,
)
from django_activejob.operations.running import cancel, cancellable, cancelled_jobs, live_workers
from django_activejob.operations.scanning import FAR, NEAR, Found
from django_activejob.operations.schedules import (
    NotEnqueued,
    pause_schedule,
    resume_schedule,
    run_schedule,
    schedule_named,
    schedules,
)
from django_activejob.operations.statistics import PERIODS, runs_ever, runs_over
from django_activejob.operations.status import Status

__all__ = [
    "BATCHES_PER_PAGE",
    "BatchStatus",
    "DISCARDABLE",
    "Details",
    "FAR",
    "Found",
    "HasNoRow",
    "Mark",
    "NEAR",
    "NotEnqueued",
    "NotFound",
    "PERIODS",
    "RETRYABLE",
    "Selection",
    "Status",
    "any_is_cut",
    "batch_status",
    "batches",
    "can_discard",
    "can_retry",
    "cancel",
    "cancellable",
    "cancelled_jobs",
    "causes_of",
    "counts_by_state",
    "details_of",
    "discard",
    "doubt_about",
    "find",
    "health",
    "in_useful_order",
    "job_classes",
    "job_id_in",
    "live_workers",
    "matching",
    "nearest_to",
    "pause",
    "pause_schedule",
    "pauses",
    "queue_named",
    "related_to",
    "resume",
    "resume_schedule",
    "resend",
    "retry",
    "run_schedule",
    "runs_ever",
    "runs_over",
    "schedule_named",
    "schedules",
    "state_named",
    "summaries",
    "total_of",
]
