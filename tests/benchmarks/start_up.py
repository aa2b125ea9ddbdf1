"""What the app adds to a new project's start: ``python -m tests.benchmarks.start_up``."""
import statistics
import tempfile
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage

from tests.benchmarks.tables import print_table
from tests.support.new_site import NewSite

ROUNDS = 21
STARTS = {
    "`django.setup()`": ["-c", "import django; django.setup()"],
    "`manage.py check`": ["manage.py", "check"],
}


def milliseconds(site, arguments):
    """Of the processor's time, since waiting for a process polls."""
    before = sum(getrusage(RUSAGE_CHILDREN)[:2])
    site.run(*arguments)
    return (sum(getrusage(RUSAGE_CHILDREN)[:2]) - before) * 1000


def row(sites, label, arguments):
    rounds = [[milliseconds(site, arguments) for site in sites] for _ in range(ROUNDS)]
    return label, *map(statistics.median, zip(*rounds))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        sites = [NewSite(Path(each), PYTHONDONTWRITEBYTECODE="") for each in (one, other)]
        sites[1].write("mysite/settings.py", "INSTALLED_APPS += ['django_activejob']\n")
        rows = [row(sites, *start) for start in STARTS.items()]
    print_table(["Milliseconds for a new process to run", "Without the app", "With it"], rows)
