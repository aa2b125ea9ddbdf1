"""Take the most urgent queued rows for one worker."""
import json
import uuid
from datetime import datetime
from itertools import accumulate, starmap
from operator import attrgetter
from typing import Any, Collection, NamedTuple, Sequence

from django.db.models import Q, QuerySet
from django.db.models.functions import Length

from django_activejob.adapters.database import recovery
from django_activejob.adapters.database.queue_heads import Head, Heads
from django_activejob.adapters.database.statements import SMALL_PAYLOAD, Statements, statements
from django_activejob.core import clock, ids, receiving
from django_activejob.core.job import ApplicationJob
from django_activejob.core.queues import QueuePattern
from django_activejob.models import JobRecord, State, bulk
from django_activejob.models.base import job_connection
from django_activejob.models.fields import time_for_column
from django_activejob.models.locking import locked, queue_transaction, unplanned

BYTES_PER_CLAIM = 20_000_000

_TABLE = JobRecord._meta.db_table
_TAKE = f"UPDATE {_TABLE} SET state = 'running', worker = %s, started_at = %s WHERE id IN ({{ids}})"


class Claim(NamedTuple):
    pk: int
    job_id: str
    queue_name: str
    priority: int
    executions: int
    counters: str
    size: int
    payload: str
    deaths: int | None
    due: str = ""  # Its place in the queue, if that is where it was claimed.

    @property
    def must_run_here(self) -> bool:
        """Whatever its class's adapter is, as for a suspect or one that a broker has delivered."""
        return not self.due

    @property
    def ticket(self) -> int:
        return self.pk

    def job(self) -> ApplicationJob:
        """The columns outrank the payload, which is as it was enqueued."""
        fields = {
            "job_id": ids.with_hyphens(self.job_id),
            "queue_name": self.queue_name,
            "priority": self.priority,
            "executions": self.executions,
            "exception_executions": {},
            "unreadable_since": None,
        }
        if self.counters:
            fields.update(json.loads(self.counters))
        return receiving.receive(self.payload, fields)


def claim(heads: Heads, limit: int, worker: int) -> list[Claim]:
    """The queues whose first job has the lowest priority fill the batch, longest waiting first."""
    connection = job_connection()
    sql = statements()
    with connection.cursor() as cursor:
        if heads.first_priority is not None and not heads.are_stale:
            if claims := _take(connection, cursor, sql, heads, limit, worker):
                return claims
        heads.survey(cursor, sql)
        # Again only if other workers were taking all of the most urgent.
        while heads.first_priority is not None:
            if claims := _take(connection, cursor, sql, heads, limit, worker):
                return claims
            heads.pass_over_the_emptied()
    return []


def claim_suspect(patterns: Sequence[QueuePattern], worker: int) -> list[Claim]:
    """One job that has to run alone, if any waits."""
    waiting = recovery.suspects_for(patterns)
    for pk in waiting.order_by("finished_at").values_list("pk", flat=True)[:10]:
        with locked(JobRecord, [pk], recovery.IS_SUSPECT) as rows:
            rows.update(
                state=State.RUNNING, worker=worker, started_at=clock.now(), finished_at=None
            )
            if claims := claims_of(rows):
                return claims
    return []


def claim_delivered(job_ids: Collection[uuid.UUID], worker: int) -> list[Claim]:
    """The rows of jobs that a broker has delivered, unless they have been run or discarded."""
    now, rows = clock.now(), JobRecord.objects.filter(job_id__in=job_ids)
    rows.filter(unplanned(Q(state=State.QUEUED))).update(
        state=State.RUNNING, worker=worker, started_at=now
    )
    return claims_of(rows.filter(worker=worker, started_at=now))


def claim_to_send(job_ids: Sequence[str], until: datetime) -> list[Claim]:
    """Lease those that are still free, the most urgent first, as far as they fit in memory."""
    if not job_ids:
        return []
    connection = job_connection()
    now = time_for_column(clock.now(), connection)
    with queue_transaction(), connection.cursor() as cursor:
        found = bulk.select(statements().lock_unleased, job_ids, now)
        claims = sorted(
            starmap(Claim, found), key=attrgetter("priority", "queue_name", "due", "pk")
        )
        claims = _with_large_payloads(cursor, _as_many_as_fit(claims))
        lease = {"worker": JobRecord.UNSENT, "leased_until": until}
        bulk.assign(JobRecord, [claim.pk for claim in claims], lease)
    return claims


def claims_of(rows: QuerySet) -> list[Claim]:
    columns = rows.annotate(size=Length("payload")).values_list(*Claim._fields[:-1])
    return list(starmap(Claim, columns))


def _take(
    connection: Any, cursor: Any, sql: Statements, heads: Heads, limit: int, worker: int
) -> list[Claim]:
    claims: list[Claim] = []
    priority = heads.first_priority
    with queue_transaction():
        while len(claims) < limit and heads.first_priority == priority:
            head, up_to = heads.pop()
            room = limit - len(claims)
            cursor.execute(sql.lock_queued, [head.queue_name, head.priority, head.due, up_to, room])
            claims += starmap(Claim, cursor.fetchall())
            if len(claims) < limit:
                heads.note_emptied(up_to)
            else:
                heads.go_on_from(Head(claims[-1].priority, claims[-1].due, head.queue_name))
        if len(fitting := _as_many_as_fit(claims)) < len(claims):
            claims = fitting
            heads.forget()
        if claims := _with_large_payloads(cursor, claims):
            started_at = time_for_column(clock.now(), connection)
            cursor.execute(_TAKE.format(ids=_ids_of(claims)), [worker, started_at])
    return claims


def _as_many_as_fit(claims: list[Claim]) -> list[Claim]:
    """In memory together. At least one does."""
    totals = accumulate(claim.size for claim in claims)
    return claims[: max(sum(total <= BYTES_PER_CLAIM for total in totals), 1)]


def _with_large_payloads(cursor: Any, claims: list[Claim]) -> list[Claim]:
    if large := [claim for claim in claims if claim.size > SMALL_PAYLOAD]:
        cursor.execute(f"SELECT id, payload FROM {_TABLE} WHERE id IN ({_ids_of(large)})")
        payloads = dict(cursor.fetchall())
        return [claim._replace(payload=payloads.get(claim.pk, claim.payload)) for claim in claims]
    return claims


def _ids_of(claims: Sequence[Claim]) -> str:
    return ", ".join(str(claim.pk) for claim in claims)
