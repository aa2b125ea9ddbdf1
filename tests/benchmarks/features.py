"""What each feature costs on each adapter: ``python -m tests.benchmarks.features``."""
from tests.benchmarks.race.contenders import ON_POSTGRESQL, ON_RQ, ON_SIDEKIQ, OURS
from tests.benchmarks.race.heats import Event, Heat, Servers
from tests.benchmarks.race.rounds import medians
from tests.benchmarks.tables import print_table

KINDS = {
    "Plain": Event(),
    "Default logging": Event(verbosity=1),
    "Callbacks and rules": Event(job_class="WithCallbacksAndRules"),
    "A model instance": Event(job_class="WithAModel"),
    "100 KB of arguments": Event(job_class="With100KB"),
    "`atomic`": Event(job_class="Atomic"),
    "`track_status`": Event(job_class="Tracked"),
    "`timeout`": Event(job_class="WithATimeout"),
}
CALLS = {
    "Plain, each in a transaction": Event(way="fill_in_transactions"),
    "Plain, with `aperform_later`": Event(way="fill_from_async_code"),
}
FLOODS = {
    "Each fails, is retried and fails again": Event(job_class="FailingTwice"),
    "All fall due in the same second": Event(way="fill_for_one_moment"),
}
FLOOD, FLOODED = 100_000, [ON_POSTGRESQL, ON_SIDEKIQ, ON_RQ]


def flood(servers, contender, event):
    with Heat(servers, contender, event, FLOOD) as heat:
        return heat.run(threads=1)["seconds"]


def print_rates(title, name, results):
    rows = [[label, *(figures[each][name] for each in OURS)] for label, figures in results.items()]
    print_table([title, *(each.name for each in OURS)], rows)


def main(servers):
    kinds = {label: medians(servers, OURS, event, 1, rounds=1) for label, event in KINDS.items()}
    print_rates("Drain", "drain", kinds)
    calls = {label: medians(servers, OURS, event, 0.2, rounds=1) for label, event in CALLS.items()}
    print_rates("Enqueue one by one", "enqueue", {**kinds, **calls})
    print_table(
        [f"Seconds for {FLOOD:,} jobs", *(each.name for each in FLOODED)],
        (
            [label, *(flood(servers, each, event) for each in FLOODED)]
            for label, event in FLOODS.items()
        ),
    )


if __name__ == "__main__":
    with Servers() as servers:
        main(servers)
