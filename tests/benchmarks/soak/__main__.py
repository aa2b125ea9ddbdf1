"""Random faults over 100,000 jobs, checked against a ledger: ``make soak``."""
import argparse
import itertools
import os
import random
import tempfile
import time
from collections import Counter, defaultdict

from django.conf import settings

from django_activejob import operations, perform_all_later
from django_activejob.models import JobRecord
from tests.benchmarks.soak.faults import Faults
from tests.benchmarks.soak.jobs import Atomic, FailsOnce, Plain
from tests.sample.models import Tally
from tests.support import ledger
from tests.support.project import Project, migrate, states, wait_for_states
from tests.support.servers import DATABASE_SERVERS, Redis
from tests.support.waiting import let_pass

# How long a result may have waited to be stored, on a host that is as busy as this one.
STORING_MAY_TAKE = 2
SIGNALS_MAY_TAKE = 0.3


def make_jobs(count, chance):
    for number in range(1, count + 1):
        kind = chance.choices([Plain, Atomic, FailsOnce], [88, 10, 2])[0]
        is_slow = kind is Plain and chance.random() < 0.001
        job = kind(number, chance.uniform(0.5, 5) if is_slow else chance.random() / 200)
        yield job.set(wait=chance.uniform(0, 20)) if chance.random() < 0.05 else job


def runs_in_ledger():
    """For each job, each run's process, start, end and whether it raised."""
    runs = defaultdict(list)
    for number, event, pid, moment in ledger.read():
        if event == "start":
            runs[number].append({"pid": pid, "start": moment, "end": None, "raised": False})
        else:
            run = next(each for each in reversed(runs[number]) if each["pid"] == pid)
            run.update(end=moment, raised=event == "error")
    return runs


def may_repeat(run, is_atomic, faults):
    """Only by its rules, or if its process or its transaction was lost before it was stored."""
    if run["raised"]:
        return True
    stored_by = float("inf") if run["end"] is None else run["end"] + STORING_MAY_TAKE
    lost_transaction = False
    for began, ended in faults.outages:
        if began <= stored_by and run["start"] <= ended:
            stored_by, lost_transaction = max(stored_by, ended + STORING_MAY_TAKE), is_atomic
    hits = faults.hits[run["pid"]]
    return lost_transaction or any(
        run["start"] - SIGNALS_MAY_TAKE <= at <= stored_by for at in hits
    )


def may_be_sent_twice(number, runs, faults):
    """To a broker, if the job that enqueued it was hit before it could delete the row."""
    is_on_a_broker = hasattr(settings, "QUEUE_ADAPTER")
    return is_on_a_broker and number < 0 and may_repeat(runs[-number][-1], True, faults)


def soak(project, count, chance):
    jobs = list(make_jobs(count, chance))
    atomic = {job.args[0] for job in jobs if isinstance(job, Atomic)}
    expected = {*range(1, count + 1), *(-number for number in atomic)}
    perform_all_later(jobs)
    began, faults = time.monotonic(), Faults(project, chance)
    while states().get("queued", 0) > count / 25:
        faults.strike()
        let_pass(chance.uniform(0, 1))
    while states().keys() - {"finished", "failed"}:
        assert time.monotonic() - began < 1800, f"Stuck: {states()}"
        let_pass(1)

    # The faults may have hit one job three times.
    crashed = JobRecord.objects.filter(state="failed")
    for record in crashed:
        assert record.error_class.endswith("WorkerCrashed"), record.error_message
    crashes = operations.retry(crashed, by="The soak")
    wait_for_states(finished=len(expected))

    runs = runs_in_ledger()
    repeated = [(number, run) for number, each in runs.items() for run in each[:-1]]
    writes = Counter(Tally.objects.values_list("number", flat=True))
    problems = {
        "lost": [n for n in expected if not any(r["end"] and not r["raised"] for r in runs[n])],
        "atomic writes not made once": [n for n in {*writes, *atomic} if writes[n] != 1],
        "repeats with no cause": [
            (n, run)
            for n, run in repeated
            if not (may_repeat(run, n in atomic, faults) or may_be_sent_twice(n, runs, faults))
        ],
    }
    print(f"  {len(expected)} jobs in {time.monotonic() - began:.0f} s")
    print(f"  {faults.counts.total()} faults: {dict(faults.counts)}")
    print(f"  repeats after a fault: {sum(not run['raised'] for _, run in repeated)}")
    print(f"  failed with WorkerCrashed, and retried: {crashes}")
    for name, cases in problems.items():
        print(f"  {name}: {len(cases)}", *cases[:5])
    return not any(problems.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--database", choices=DATABASE_SERVERS, action="append")
    parser.add_argument("--adapter", choices=["database", "rq", "sidekiq"], action="append")
    options, passed = parser.parse_args(), True
    kinds, adapters = options.database or DATABASE_SERVERS, options.adapter or ["database"]
    for kind, adapter in itertools.product(kinds, adapters):
        print(f"{adapter} adapter, {kind}, seed {options.seed}")
        with DATABASE_SERVERS[kind](
            durable=True
        ) as server, tempfile.TemporaryDirectory() as folder:
            os.environ["TEST_LEDGER"] = os.path.join(folder, "ledger")
            migrate(server.databases())
            with Project(server) as project:
                if adapter != "database":
                    project.use(adapter, project.enter_context(Redis(durable=True)))
                passed &= soak(project, options.jobs, random.Random(options.seed))
    raise SystemExit(not passed)


main()
