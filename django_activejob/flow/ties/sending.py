"""Enqueue jobs that have keys: by way of their rows, whatever their adapter."""
from functools import partial
from typing import Any, Sequence

from django_activejob.adapters.broker import BrokerAdapter
from django_activejob.adapters.database.inserting import with_a_second_try
from django_activejob.batching import MOST_PARAMETERS, chunks
from django_activejob.core import payloads, serializing
from django_activejob.core.hooks import Jobs
from django_activejob.core.sending import after_commit
from django_activejob.core.transactions import are_on_the_job_tables, open_transactions
from django_activejob.flow import keys
from django_activejob.flow.ties import deciding
from django_activejob.flow.ties.entering import enter


def send(adapter: Any, jobs: Jobs) -> Jobs:
    """Returns those that no twin stands for. Inside a transaction, that is not known yet."""
    require_a_route(adapter, jobs)
    sealed = list(map(serializing.write, jobs))
    if not (transactions := open_transactions()):
        dropped = _enter_and_decide(sealed)
        return [job for job in jobs if job.job_id.replace("-", "") not in dropped]
    if are_on_the_job_tables(transactions):
        _enter(sealed)
    else:
        after_commit(transactions, jobs, lambda jobs: with_a_second_try(partial(_enter, sealed)))
    return jobs


def require_a_route(adapter: Any, jobs: Jobs) -> None:
    """So that a queue which the broker lacks is refused in the caller."""
    for job in jobs:
        if isinstance(adapter, BrokerAdapter):
            adapter.route_of(job)
        else:
            job.provider_job_id = job.job_id


def _enter(sealed: Sequence[payloads.Payload]) -> None:
    with deciding.moving(patiently=True) as moves:
        enter(sealed, moves)


def _enter_and_decide(sealed: Sequence[payloads.Payload]) -> set[str]:
    dropped: set[str] = set()
    for some in chunks(sealed, MOST_PARAMETERS):
        its_keys = {key for payload in some for key in keys.keys_in(payload)}
        wanted = {key for key in its_keys if key[0] in keys.TWINS + keys.LIMITS}
        moves = deciding.decide_and_follow_up(wanted, patiently=True, first=partial(enter, some))
        dropped |= moves.dropped
    return dropped
