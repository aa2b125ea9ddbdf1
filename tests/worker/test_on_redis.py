"""The database queue's tests of kills, deploys, stops, pauses and timeouts, unchanged, on Redis."""
# flake8: noqa: F401 (pytest collects what is imported)
import pytest

from tests.worker.test_cancelling import (
    test_a_job_that_will_not_stop_shows_as_cancelling_until_it_is_killed,
)
from tests.worker.test_crashes import (
    test_a_job_that_kills_its_process_fails_alone_and_those_beside_it_finish,
    test_a_job_that_takes_the_whole_tree_down_is_told_from_the_rest_of_its_batch,
    test_a_job_whose_last_callback_kills_too_still_ends,
    test_a_suspect_that_a_stop_cuts_short_is_still_rerun_alone,
    test_across_many_kills_each_atomic_jobs_writes_happen_exactly_once,
    test_an_orphans_long_job_is_over_before_anyone_reruns_it,
    test_the_job_of_a_killed_tree_finishes_elsewhere_and_a_live_ones_is_left,
    test_the_jobs_of_a_killed_process_are_recovered_at_once_and_use_no_attempt,
    test_three_deaths_fail_a_job_past_its_rules_and_a_person_can_retry_it,
    test_when_only_the_supervisor_is_killed_its_processes_finish_up_and_leave,
)
from tests.worker.test_deploys import test_jobs_that_an_old_worker_cannot_read_wait_for_a_new_one
from tests.worker.test_heartbeat import (
    test_a_job_that_runs_for_five_periods_starts_once_in_c_code_and_while_draining,
)
from tests.worker.test_pausing import (
    test_a_running_worker_heeds_a_pause_and_a_resumption_and_the_next_does_too,
)
from tests.worker.test_stopping import (
    test_a_job_that_outlasts_the_stop_goes_back_with_no_attempt_used,
    test_a_stop_lets_the_running_job_end_and_starts_no_other,
)
from tests.worker.test_timeouts import (
    test_a_job_beside_one_that_holds_the_gil_goes_back_blameless,
    test_a_job_that_will_not_stop_is_killed_and_only_then_do_its_rules_apply,
    test_a_slow_query_is_cancelled_on_the_server_with_no_process_replaced,
    test_with_one_thread_a_blocking_call_is_interrupted_with_no_process_replaced,
    test_with_threads_stuck_jobs_free_their_slots_and_the_job_beside_them_finishes,
)


@pytest.fixture(params=["rq", "sidekiq"])
def project(request, open_project, redis_server):
    return open_project("postgresql").use(request.param, redis_server)


@pytest.fixture
def postgresql_project(project):
    return project


@pytest.fixture
def any_project(project):
    return project
