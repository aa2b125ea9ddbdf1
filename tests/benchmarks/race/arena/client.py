"""Enqueue a heat's jobs, and print what was measured: ``python -m arena.client WAY``."""
import asyncio
import json
import random
import statistics
import sys
import time
from datetime import timedelta

import django
from django.apps import apps
from django.core.management import call_command
from django.db import transaction
from django.utils import timezone

WARM_UP = 20
ONE_BY_ONE_FOR = 0.5
SCHEDULING_MAY_TAKE = 15


def prepare():
    call_command("migrate", run_syncdb=True, verbosity=0)
    work.Account.objects.bulk_create(work.Account(pk=n + 1) for n in range(work.ACCOUNTS))
    getattr(queue, "prepare", tuple)()


def fill(enqueue=None):
    """One by one for a moment, or half of the jobs, and the rest in bulk if the queue can."""
    prepare()
    enqueue, numbers = enqueue or queue.enqueue, range(len(work.ledger.runs))
    for number in numbers[:WARM_UP]:
        enqueue(number)
    began = time.perf_counter()
    for sent, number in enumerate(numbers[WARM_UP : len(numbers) // 2], start=1):
        enqueue(number)
        if (seconds := time.perf_counter() - began) > ONE_BY_ONE_FOR:
            break
    rest, began = numbers[number + 1 :], time.perf_counter()
    getattr(queue, "enqueue_all", lambda rest: list(map(enqueue, rest)))(rest)
    return {"enqueue": sent / seconds, "bulk": len(rest) / (time.perf_counter() - began)}


def fill_in_transactions():
    return fill(transaction.atomic(queue.enqueue))


def fill_from_async_code():
    loop = asyncio.new_event_loop()
    return fill(lambda number: loop.run_until_complete(queue.aenqueue(number)))


def fill_in_bulk():
    prepare()
    began = time.perf_counter()
    queue.enqueue_all(range(len(work.ledger.runs)))
    return {"bulk": len(work.ledger.runs) / (time.perf_counter() - began)}


def fill_for_one_moment():
    prepare()
    due = time.monotonic() + SCHEDULING_MAY_TAKE
    moment = timezone.now() + timedelta(seconds=SCHEDULING_MAY_TAKE)
    queue.schedule_all(range(len(work.ledger.runs)), moment)
    assert time.monotonic() < due - 2, "The workers would start too late."
    return {"due": due}


def trickle():
    """Each job finds the worker idle. The first few show that it has started."""
    delays, pauses = [], random.Random(1)
    for number in range(len(work.ledger.runs)):
        time.sleep(pauses.uniform(0.1, 0.3))
        began = time.monotonic()
        queue.enqueue(number)
        while not work.ledger.times[number]:
            time.sleep(0.02)
        delays.append(work.ledger.times[number] - began)
    return {"latency": statistics.median(delays[4:]) * 1000}


def loop(first, step):
    """With no queue at all."""
    for number in range(int(first), len(work.ledger.runs), int(step)):
        work.perform(number)


if __name__ == "__main__":
    django.setup()
    from arena import work

    queue = apps.get_app_config("arena").queue
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
