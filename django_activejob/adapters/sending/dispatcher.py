"""Send the rows in the outbox to their classes' adapters."""
import time
import uuid
from collections import defaultdict
from copy import copy
from datetime import timedelta
from typing import Any, Sequence

from django import db
from django.db.models import F, Q

from django_activejob.adapters.broker import BrokerAdapter
from django_activejob.adapters.choice import adapter_of, runs_from_rows
from django_activejob.adapters.database.claiming import Claim, claim_to_send
from django_activejob.adapters.sending import due_rows
from django_activejob.adapters.sending.leases import Lease
from django_activejob.adapters.sending.routes import CALLERS_PATIENCE, WORKERS_PATIENCE, Route
from django_activejob.adapters.sending.threaded_route import ThreadedRoute
from django_activejob.adapters.storing import receipts
from django_activejob.adapters.storing.receipts import Hold, receipt_for
from django_activejob.core import clock, payloads, receiving
from django_activejob.core.job import ApplicationJob
from django_activejob.errors import UnreadableJob
from django_activejob.models import JobRecord, State
from django_activejob.models.job_record import READY_ORDER
from django_activejob.models.locking import along_index, has_key_in

SOONEST_RESEND, LATEST_RESEND = 1.0, 8.0
# Filling the outbox reads the database queue's whole backlog, so it gets only a share of the time.
PAUSE_PER_SECOND_OF_FILLING = 10

# Such a row was written for a commit or an outage, and has no other reason to stay.
_HAS_NO_HISTORY = Q(
    scheduled_at=F("enqueued_at"),
    executions=0,
    deaths=None,
    counters="",
    progress__isnull=True,
    checkpoint=None,
)


class Dispatcher:
    """``stays`` tells the adapters whose rows are left for the database queue."""

    def __init__(self, stays: due_rows.AdapterTest = runs_from_rows) -> None:
        self._stays = stays
        self._fill_from = 0.0
        self._refusals_since: dict[Route, float] = {}
        self._plain_routes: dict[int, Route] = {}
        self._is_new = True

    def dispatch(self) -> bool:
        """One bounded pass. Returns true if the next should follow at once."""
        if self._is_new:  # Whatever made a broker refuse them may have been mended since.
            refused = JobRecord.objects.filter(state=State.QUEUED, worker=JobRecord.REFUSED)
            refused.update(worker=JobRecord.UNSENT, leased_until=None)
            self._is_new = False
        rows = due_rows.pending_work(self._stays)
        found = due_rows.queue_due_jobs() if rows.are_due else 0
        found += self._fill_outbox() if found or rows.may_be_for_a_broker else 0
        if not (found or rows.are_unsent):
            return False
        lease = Lease(WORKERS_PATIENCE)
        claims = claim_to_send(_next_in_the_outbox(), lease.until)
        return self._pass_on(lease, claims, _without_history(claims)) and bool(found or claims)

    def dispatch_now(self, job_ids: Sequence[str]) -> None:
        """Rows that have just been queued, and are to stay. What this leaves, a pass sends."""
        lease = Lease(CALLERS_PATIENCE)
        claims = claim_to_send(job_ids[: due_rows.ROWS_PER_PASS], lease.until)
        self._pass_on(lease, claims, passing=set())

    def _pass_on(self, lease: Lease, claims: list[Claim], passing: set[int]) -> bool:
        """False if a broker did not take them all."""
        by_route: dict[Route, list[ApplicationJob]] = defaultdict(list)
        staying = []
        for claim in claims:
            job = claim.job()
            try:
                if (adapter := adapter_of(job)) is None:
                    _turn_away(job, claim, job._load_error)
                elif self._stays(adapter):
                    staying.append(job)
                else:
                    route = self._address(job, adapter, claim.pk in passing)
                    next(route.parcels([job]))  # So that one which cannot be written fails alone.
                    by_route[route].append(job)
            except Exception as error:  # Settings or code that a deploy may be about to change.
                if isinstance(error, db.Error):
                    raise
                _turn_away(job, claim, UnreadableJob(f"The job cannot be sent: {error}"))
        lease.hand_to_the_database_queue(staying)
        # A copy for each route, which renews it for its own rows.
        return all([self._send(copy(lease), *each) for each in by_route.items()])

    def _fill_outbox(self) -> int:
        if (began := time.monotonic()) < self._fill_from:
            return 0
        if not (found := due_rows.fill_outbox(self._stays)):
            self._fill_from = began + (time.monotonic() - began) * PAUSE_PER_SECOND_OF_FILLING
        return found

    def _address(self, job: ApplicationJob, adapter: Any, is_passing: bool) -> Route:
        payload, job.scheduled_at = payloads.of(job), None
        payload.pop(payloads.HAS_RECORD, None)
        # Nobody would end the row of a job that another program runs.
        keeps_row = job.track_status or not is_passing or receipts.is_under_flow_control(job)
        if hasattr(job, "perform") and keeps_row:
            payloads.mark_as_having_a_record(payload)
        if not isinstance(adapter, BrokerAdapter):
            route = ThreadedRoute(type(adapter).__name__, adapter.enqueue)
            return self._plain_routes.setdefault(id(adapter), route)
        # A broker may still be clearing away an earlier delivery of a job that has a row.
        token = uuid.uuid4() if payloads.HAS_RECORD in payload else uuid.UUID(job.job_id)
        job.provider_job_id = adapter.provider_id(job, token.hex)
        return adapter.route_of(job)

    def _send(self, lease: Lease, route: Route, jobs: list[ApplicationJob]) -> bool:
        if unsent := lease.send(route, jobs):
            since = self._refusals_since.setdefault(route, time.monotonic())
            rest = min(max((time.monotonic() - since) / 4, SOONEST_RESEND), LATEST_RESEND)
            lease.set_aside(unsent, timedelta(seconds=rest))
        else:
            self._refusals_since.pop(route, None)
        return not unsent


def _next_in_the_outbox() -> list[Any]:
    is_free = Q(leased_until=None) | Q(leased_until__lt=clock.now())
    rows = JobRecord.objects.filter(is_free, state=State.QUEUED, worker__lt=JobRecord.ELSEWHERE)
    first = rows.order_by(*READY_ORDER).values_list("job_id")[: due_rows.ROWS_PER_PASS]
    return [job_id for [job_id] in along_index(first)]


def _without_history(claims: list[Claim]) -> set[int]:
    """The keys of the rows that are to be deleted once they are sent."""
    rows = JobRecord.objects.filter(has_key_in([claim.pk for claim in claims]), _HAS_NO_HISTORY)
    return set(rows.values_list("pk", flat=True))


def _turn_away(job: ApplicationJob, claim: Claim, error: Any) -> None:
    receipt = receipt_for(receiving.turn_away(job, error))
    receipts.store([(Hold(claim.pk, JobRecord.UNSENT, claim.executions), receipt)])
