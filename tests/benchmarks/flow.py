"""What flow control costs, and how it holds up: ``python -m tests.benchmarks.flow``."""
from tests.benchmarks.race.contenders import OURS
from tests.benchmarks.race.heats import Event, Heat, Servers
from tests.benchmarks.tables import print_table

# Each with how many jobs a heat has.
KINDS = {
    "`@limit_concurrency`, 1,000 keys": (Event(job_class="Limited"), 6000),
    "`@limit_concurrency`, one at a time": (Event(job_class="OneAtATime"), 600),
    "`@throttle`, never reached": (Event(job_class="Throttled"), 3000),
    "`@unique`": (Event(job_class="Unique"), 4000),
    "`@debounce`": (Event(job_class="Debounced"), 6000),
    "In a `Batch`": (Event(job_class="InABatch", way="fill_in_bulk"), 10_000),
    "One `step`": (Event(job_class="WithAStep"), 2000),
}


def run(servers, contender, event, jobs):
    with Heat(servers, contender, event, jobs // 3 if "celery" in contender.name else jobs) as heat:
        return heat.run(threads=1)


def main(servers):
    results = {label: [run(servers, each, *kind) for each in OURS] for label, kind in KINDS.items()}
    for title, name in [("Drain", "drain"), ("One by one", "enqueue"), ("In bulk", "bulk")]:
        rows = (
            [label, *(each[name] for each in figures)]
            for label, figures in results.items()
            if name in figures[0] and (name == "drain" or "step" not in label)
        )
        print_table([f"{title}, under flow control", *(each.name for each in OURS)], rows)


if __name__ == "__main__":
    with Servers() as servers:
        main(servers)
