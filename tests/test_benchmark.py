"""The benchmark's heats work, and its ledger notices a job that ran twice."""
import pytest

from tests.benchmarks.race.contenders import ON_SQLITE
from tests.benchmarks.race.heats import Event, Heat, Servers

pytestmark = pytest.mark.server


def test_a_heat_gives_figures_only_if_each_job_ran_once():
    with Servers() as servers:
        with Heat(servers, ON_SQLITE, Event(), jobs=100) as heat:
            assert min(map(heat.run(threads=1).get, ["enqueue", "bulk", "drain", "memory"])) > 0

        with Heat(servers, ON_SQLITE, Event(), jobs=100) as heat:
            heat.ledger.note(0)
            with pytest.raises(AssertionError, match="repeated a job"):
                heat.run(threads=1)
