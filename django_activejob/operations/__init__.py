"""What an operator can see and do. The admin and the command line both call this."""
from django_activejob.operations.actions import (
    DISCARDABLE,
    RETRYABLE,
    can_discard,
    can_retry,
    discard,
    latest_failure,
    retry,
)
from django_activejob.operations.details import Details, details_of
from django_activejob.operations.finding import (
    NotFound,
    find,
    in_useful_order,
    matching,
    search,
    state_named,
)
from django_activejob.operations.health import health
from django_activejob.operations.status import counts_by_state, live_workers, queue_depths

__all__ = [
    "DISCARDABLE",
    "RETRYABLE",
    "Details",
    "NotFound",
    "can_discard",
    "can_retry",
    "counts_by_state",
    "details_of",
    "discard",
    "find",
    "health",
    "in_useful_order",
    "latest_failure",
    "live_workers",
    "matching",
    "queue_depths",
    "retry",
    "search",
    "state_named",
]
