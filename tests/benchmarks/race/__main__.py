"""This package beside its peers: ``python -m tests.benchmarks.race``."""
from tests.benchmarks.race import chart
from tests.benchmarks.race import contenders as c
from tests.benchmarks.race.heats import Event, Servers
from tests.benchmarks.race.rounds import medians
from tests.benchmarks.tables import print_table
from tests.support.processes import ROOT

WAIT = 0.02
ON_REDIS = [c.DRAMATIQ, c.HUEY, c.CELERY, c.CELERY_THREADS, c.RQ_SIMPLE, c.RQ_FORKING]
ON_POSTGRESQL = [c.PROCRASTINATE, c.DJANGO_Q]
PEERS = [*ON_REDIS, *ON_POSTGRESQL, c.HUEY_ON_SQLITE]
OUR_MAIN = [c.ON_SIDEKIQ, c.ON_POSTGRESQL]
SAVING = [c.DRAMATIQ, c.HUEY, c.CELERY, c.RQ_SIMPLE, *ON_POSTGRESQL]
WOKEN = [c.HUEY, c.CELERY, c.RQ_SIMPLE, c.PROCRASTINATE, c.HUEY_ON_SQLITE]
THREADED = [c.DRAMATIQ, c.HUEY]

EVENTS = {
    "empty": (Event(), [*c.OURS, *PEERS]),
    "idle": (Event(way="trickle", threads=1), [*c.OURS, *WOKEN]),
    "save": (Event("load_and_save", conn_max_age=0), [*OUR_MAIN, *SAVING]),
    "save, persistent": (Event("load_and_save"), [*OUR_MAIN, *SAVING, c.NO_QUEUE]),
    "64 threads": (Event("wait", threads=64 // c.PROCESSES), [*OUR_MAIN, *THREADED]),
    "256 threads": (Event("wait", threads=256 // c.PROCESSES), [*OUR_MAIN, *THREADED]),
}
# A label, an event, a figure, which of ours, and those of whom the best is its rival.
DUELS = [
    ("Drain empty jobs", "empty", "drain", c.ON_SIDEKIQ, PEERS),
    ("Drain empty jobs", "empty", "drain", c.ON_POSTGRESQL, PEERS),
    ("Drain empty jobs", "empty", "drain", c.ON_SQLITE, [c.HUEY_ON_SQLITE]),
    ("Drain empty jobs", "empty", "drain", c.ON_RQ, [c.RQ_SIMPLE, c.RQ_FORKING]),
    ("Drain empty jobs", "empty", "drain", c.ON_CELERY, [c.CELERY]),
    ("Load and save, `CONN_MAX_AGE = 0`", "save", "drain", c.ON_SIDEKIQ, SAVING),
    ("Load and save, `CONN_MAX_AGE = 0`", "save", "drain", c.ON_POSTGRESQL, SAVING),
    ("Load and save, persistent", "save, persistent", "drain", c.ON_SIDEKIQ, SAVING),
    ("Load and save, persistent", "save, persistent", "drain", c.ON_POSTGRESQL, SAVING),
    ("Load and save, persistent", "save, persistent", "drain", c.ON_SIDEKIQ, [c.NO_QUEUE]),
    ("Load and save, persistent", "save, persistent", "drain", c.ON_POSTGRESQL, [c.NO_QUEUE]),
    ("Wait 20 ms, 64 threads", "64 threads", "drain", c.ON_SIDEKIQ, THREADED),
    ("Wait 20 ms, 256 threads", "256 threads", "drain", c.ON_SIDEKIQ, THREADED),
    ("Enqueue one by one", "empty", "enqueue", c.ON_SIDEKIQ, ON_REDIS),
    ("Enqueue one by one", "empty", "enqueue", c.ON_POSTGRESQL, ON_POSTGRESQL),
    ("Enqueue one by one", "empty", "enqueue", c.ON_SQLITE, [c.HUEY_ON_SQLITE]),
    ("Enqueue one by one", "empty", "enqueue", c.ON_RQ, [c.RQ_SIMPLE]),
    ("Enqueue one by one", "empty", "enqueue", c.ON_CELERY, [c.CELERY]),
    ("Enqueue in bulk", "empty", "bulk", c.ON_SIDEKIQ, [c.RQ_SIMPLE]),
    ("Enqueue in bulk", "empty", "bulk", c.ON_POSTGRESQL, [c.RQ_SIMPLE]),
    ("Time to start", "idle", "latency", c.ON_SIDEKIQ, [c.HUEY, c.CELERY, c.RQ_SIMPLE]),
    ("Time to start", "idle", "latency", c.ON_POSTGRESQL, [c.PROCRASTINATE]),
    ("Time to start", "idle", "latency", c.ON_SQLITE, [c.HUEY_ON_SQLITE]),
    ("Memory", "empty", "memory", c.ON_SIDEKIQ, [c.DRAMATIQ]),
]
LESS_IS_BETTER = ("latency", "memory")


def duel(results, label, event, name, ours, rivals):
    figures = {each: results[event][each][name] for each in (ours, *rivals)}
    rival = (min if name in LESS_IS_BETTER else max)(rivals, key=figures.get)
    ratio = (figures[ours] / figures[rival]) ** (-1 if name in LESS_IS_BETTER else 1)
    return label, ours.name, rival.name, f"{ratio:.2f}"


def report(results):
    print_table(["Work", "Ours", "Against", "Ratio"], [duel(results, *each) for each in DUELS])
    empty, idle = results["empty"], results["idle"]
    print_table(
        ["Empty jobs", "Drain", "Enqueue", "In bulk", "To start, ms", "Memory, MB", "Threads"],
        [
            [each.full_name, *map(figures.get, ["drain", "enqueue", "bulk"])]
            + [idle.get(each, {}).get("latency"), figures["memory"], f"{figures['threads']:.0f}"]
            for each, figures in empty.items()
        ],
    )
    others = [results[name] for name in list(EVENTS)[2:]]
    print_table(
        ["Drain", "Save, `CONN_MAX_AGE = 0`", "Save, persistent", *list(EVENTS)[4:]],
        [
            [each.full_name, *(event.get(each, {}).get("drain") for event in others)]
            for each in results["save, persistent"]
        ]
        + [["The threads' limit", None, None, 64 / WAIT, 256 / WAIT]],
    )
    bars = [(each.full_name.replace("`", ""), empty[each]["drain"], each.is_ours) for each in empty]
    picture = chart.draw("Empty jobs a second, with two worker processes", bars)
    (ROOT / "docs/benchmark.svg").write_text(picture)


if __name__ == "__main__":
    with Servers() as servers:
        report({name: medians(servers, who, event) for name, (event, who) in EVENTS.items()})
