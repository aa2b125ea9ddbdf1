"""What keeps the pages quick on a large table, with the limits lowered to fit a small one."""
from collections import Counter
from datetime import timedelta

import pytest
from django.db import OperationalError, connection, transaction
from django.utils import timezone
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from django_activejob import operations, perform_all_later
from django_activejob.adapters.monitoring.run_counts import Tally
from django_activejob.core.outcome import Outcome, State
from django_activejob.models import JobRecord, RunCount
from django_activejob.models.bounded_reads import fetch
from django_activejob.operations import browsing, queues
from django_activejob.worker.supervisor.pruning import Pruner
from tests.sample.jobs import Noop
from tests.support.admin import FAILURES, LIST, OVERVIEW, confirm, listed, superuser, text
from tests.support.project import states
from tests.worker.test_timeouts import SLOW_QUERIES


def test_pages_say_where_they_stopped_and_actions_go_past_that(any_project, monkeypatch):
    perform_all_later(Noop() for _ in range(30))
    JobRecord.objects.update(state="failed", finished_at=timezone.now(), error_class="Boom")
    monkeypatch.setattr("django_activejob.operations.counting.MOST_COUNTED", 20)
    for module in (operations, browsing):
        monkeypatch.setattr(module, "FAR", [(20, 10)] * 2)
    client, url = superuser(), f"{LIST}?state=failed&q=boom"

    assert "20+ Failed" in (overview := text(client.get(OVERVIEW))) and "ends in +" in overview
    assert "Only the first 20 jobs" in text(client.get(FAILURES))
    assert "covers only the first 20 jobs" in text(client.get(url))
    question = client.post(url, {"action": "retry", "all": "yes"})
    assert "Retry 20+ jobs now?" in text(question)
    confirm(client, question)

    assert states() == {"queued": 30}


def test_a_backlog_in_one_queue_hides_neither_another_nor_its_own_oldest_job(
    any_project, monkeypatch
):
    perform_all_later(Noop().set(queue="bulk") for _ in range(30))
    starved, small = Noop.set(queue="bulk", priority=9).perform_later(), Noop.perform_later()
    long_ago = timezone.now() - timedelta(hours=1)
    JobRecord.objects.filter(job_id=starved.job_id).update(scheduled_at=long_ago)
    monkeypatch.setattr(queues, "LEAST_COUNTED", 1)
    monkeypatch.setattr(browsing, "FAR", [(20, 10)])

    bulk, default = (each for each in operations.Status(most_queued=20).queues if each.queued)

    assert (bulk.queued, operations.any_is_cut(bulk.queued), bulk.oldest_due_at) == (
        20,
        True,
        long_ago,
    )
    assert (default.queued, operations.any_is_cut(default.queued)) == (1, False)
    assert listed(superuser(), state="queued", queue_name="default") == [small.job_id]


def test_a_slow_read_is_stopped_and_leaves_its_transaction_as_it_was(any_project):
    slow = {"mysql": "SELECT MAX(MD5(seq)) FROM seq_1_to_100000000000"}.get(
        connection.vendor, f"SELECT * FROM ({SLOW_QUERIES[connection.vendor]}) AS slow"
    )

    with transaction.atomic():
        Noop.perform_later()
        with pytest.raises(OperationalError):
            fetch(slow, [], seconds=0.05)
        assert fetch("SELECT 1", [], seconds=0.05) == [(1,)]
        if connection.vendor == "postgresql":
            connection.cursor().execute("SELECT pg_sleep(0.1)")

    assert states() == {"queued": 1}


@pytest.mark.parametrize("debug", [False, True])
def test_a_search_that_takes_too_long_says_so(project, monkeypatch, settings, debug):
    settings.DEBUG = debug
    perform_all_later(Noop() for _ in range(200))
    monkeypatch.setattr(browsing, "FAR", [(200, 0), (100, 0)])

    assert "The database took too long" in text(superuser().get(LIST, {"q": "boom"}))


RUNS = st.tuples(
    st.sampled_from([State.FINISHED, State.FAILED]), st.floats(0, 10**5), st.booleans()
)


def test_counts_add_up_however_they_are_flushed(any_project):
    @hypothesis_settings(max_examples=15)
    @given(st.lists(RUNS, min_size=1, max_size=30))
    def check(runs):
        RunCount.objects.all().delete()
        tallies = [Tally(), Tally()]
        for number, (state, seconds, is_flushed) in enumerate(runs):
            tallies[number % 2].note(Outcome(Noop(), state, duration=seconds))
            if is_flushed:
                tallies[number % 2].flush()
        for tally in tallies:
            tally.flush()

        found, expected = operations.runs_ever()[Noop.job_name], Counter(run[0] for run in runs)
        assert found.by_outcome == expected
        assert sum(found.seconds_by_band) == pytest.approx(sum(run[1] for run in runs))
        for period in operations.PERIODS.values():
            assert sum(operations.runs_over(period).values(), Counter()) == expected
        median = sorted(run[1] for run in runs)[(len(runs) - 1) // 2]
        assert min(median, 14400) / 4 - 0.001 <= found.seconds_at(0.5)
        assert median > 14400 or found.seconds_at(0.5) <= median * 4 + 0.001

    check()


def test_old_counts_are_pruned_and_the_totals_stay(project):
    (tally := Tally()).note(Outcome(Noop(), State.FINISHED))
    tally.flush()
    RunCount.objects.exclude(start=0).update(start=timezone.now().timestamp() - 9 * 86400)

    Pruner().prune()

    assert RunCount.objects.count() == 1 and operations.runs_ever()[Noop.job_name].total == 1
