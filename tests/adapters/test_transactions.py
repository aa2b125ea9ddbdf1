"""A job waits for every transaction that is open in its caller."""
from contextlib import ExitStack, suppress

import pytest
from django.db import connections, transaction
from django.test import TestCase
from hypothesis import given, settings
from hypothesis import strategies as st

from django_activejob import Batch, EnqueueError, perform_all_later
from django_activejob.models import JobRecord
from tests.sample.jobs import Note, Raise, Rename
from tests.sample.models import Order
from tests.support import ledger
from tests.support.project import connect_to, record_of

# A step is None, to enqueue, or a block: its alias, whether it commits, and its own steps.
steps = st.recursive(
    st.none(),
    lambda inner: st.tuples(
        st.sampled_from(["default", "other"]),
        st.booleans(),
        st.lists(inner, min_size=1, max_size=3),
    ),
    max_leaves=6,
)


def play(step):
    """Returns the ids of the jobs around which every block committed."""
    if step is None:
        return [Note.perform_later().job_id]
    alias, commits, inner = step
    with transaction.atomic(using=alias):
        ids = [job_id for each in inner for job_id in play(each)]
        transaction.set_rollback(not commits, using=alias)
    return ids if commits else []


def test_a_job_is_stored_if_and_only_if_all_blocks_around_it_commit(any_project):
    @settings(max_examples=60)
    @given(steps)
    def check(step):
        JobRecord.objects.all().delete()
        expected = play(step)
        assert sorted(JobRecord.objects.values_list("job_id", flat=True)) == sorted(expected)

    check()


@pytest.mark.parametrize("alias", ["default", "other"])
def test_a_job_in_a_transaction_or_savepoint_that_rolls_back_never_runs(any_project, alias):
    with suppress(KeyError), transaction.atomic(using=alias):
        Note.perform_later("transaction")
        raise KeyError
    with transaction.atomic(using=alias):
        Note.perform_later("kept")
        with suppress(KeyError), transaction.atomic(using=alias):
            perform_all_later(Note("savepoint") for _ in range(3))
            raise KeyError
        savepoint = transaction.savepoint(alias)
        Note.perform_later("savepoint made by hand")
        transaction.savepoint_rollback(savepoint, alias)
        with Batch():
            Note.perform_later("member")
            savepoint = transaction.savepoint(alias)
            Note.perform_later("member in a savepoint made by hand")
            transaction.savepoint_rollback(savepoint, alias)

    any_project.drain()

    assert ledger.read() == ["kept", "member"]


@pytest.mark.parametrize("aliases", [["default"], ["other"], ["other", "default"]])
def test_no_job_runs_before_its_commit(any_project, aliases):
    worker = any_project.start_worker()
    Note.perform_later("ready")
    worker.wait_for_output("Finished")
    bystander = "import django; django.setup(); from tests.support import ledger as l\n"
    bystander += "from django_activejob.models import JobRecord as J; l.write(J.objects.count())"

    with ExitStack() as stack:
        for alias in aliases:
            stack.enter_context(transaction.atomic(using=alias))
        Note.perform_later("job")
        any_project.python("-c", bystander).succeed()
        ledger.write("committing")

    ledger.wait_for("job")
    assert ledger.read() == ["ready", 1, "committing", "job"]


def test_a_job_commits_with_its_data_even_if_the_caller_dies_right_after(any_project):
    any_project.python(
        "-c",
        "import django, os; django.setup()\n"
        "from django.db import connection, transaction\n"
        "from tests.sample.jobs import Note\n"
        "with transaction.atomic():\n"
        "    Note.perform_later()\n"
        "    connection.connection.commit(); os._exit(0)",
    ).succeed()

    assert JobRecord.objects.get().state == "queued"


def test_another_commit_hook_that_raises_does_not_lose_the_job(project):
    with pytest.raises(ZeroDivisionError), transaction.atomic(using="other"):
        transaction.on_commit(lambda: 1 / 0, using="other")
        jobs = [Note.perform_later(), Note.perform_later()]

    stored = JobRecord.objects.order_by("pk").values_list("job_id", flat=True)
    assert list(stored) == [job.job_id for job in jobs]


def test_a_test_case_can_capture_our_commit_hook(project):
    with transaction.atomic(using="other"):
        transaction.on_commit(lambda: ledger.write("earlier hook"), using="other")
        with TestCase.captureOnCommitCallbacks(using="other", execute=True):
            Note.perform_later()

        assert (JobRecord.objects.count(), ledger.read()) == (1, [])

    assert JobRecord.objects.count() == 1


def test_a_connection_that_was_dropped_before_the_commit_does_not_lose_the_job(server_project):
    JobRecord.objects.count()

    with transaction.atomic(using="other"):
        job = Note.perform_later()
        connections["default"].connection.close()

    assert record_of(job).state == "queued"


def test_our_commit_hook_logs_and_never_raises(project, log):
    databases = project.server.databases()
    databases["default"]["NAME"] = "/no/such/database"
    connect_to(databases)

    with transaction.atomic(using="other"):
        Note.perform_later("hello")
        transaction.on_commit(lambda: ledger.write("later hook"), using="other")

    assert ledger.read() == ["later hook"]
    assert log.records[-1].levelname == "ERROR"
    assert "Could not enqueue" in log.messages[-1] and "('hello')" in log.messages[-1]


def test_with_autocommit_off_a_job_joins_the_job_tables_transaction_or_is_refused(project):
    transaction.set_autocommit(False)
    Note.perform_later()
    transaction.rollback()
    transaction.set_autocommit(True)
    transaction.set_autocommit(False, using="other")

    with pytest.raises(EnqueueError, match="Autocommit is off on the database 'other'"):
        Note.perform_later()

    assert not JobRecord.objects.exists()


def test_the_job_tables_may_live_on_another_alias(any_project):
    any_project.configure(ACTIVEJOB={"DATABASE": "other"})
    with transaction.atomic():
        Rename.perform_later(Order.objects.create())
        failing = Raise.perform_later()
        assert not JobRecord.objects.exists()

    any_project.drain()

    assert Order.objects.get().name == "renamed"
    assert record_of(failing).attempts.count() == 1
    assert [JobRecord.objects.using(alias).count() for alias in ("default", "other")] == [0, 2]
