"""The pages of batches, and what the other pages show of flow control."""
from django_activejob import Batch, operations, perform_all_later
from django_activejob.models import JobRecord
from tests.flow.support import Hand
from tests.flow.test_limits import Sync
from tests.sample.jobs import Note, Raise
from tests.support import ledger
from tests.support.admin import (
    BATCHES,
    CLASSES,
    MARKUP,
    confirm,
    html,
    logged_in,
    page_url,
    superuser,
    text,
)
from tests.support.project import jobs_command, states


def failing_batch(description="March import"):
    with Batch(description, on_success=Note("done")) as batch:
        members = [Raise(), Raise(), Note(), Note().set(wait=3600)]
        perform_all_later(members)
    Hand().work_off()
    return f"{BATCHES}{batch.batch_id}/", members


def test_the_list_shows_each_batchs_progress_and_leads_to_its_failed_members(any_project):
    url, members = failing_batch(MARKUP)
    client = superuser()

    listing, page = client.get(BATCHES), client.get(url)

    assert "Running, with failures 3 of 4 ended 2" in text(listing) and url in html(listing)
    assert [each.job_id for each in page.context["failed"]] == [job.job_id for job in members[:2]]
    assert page_url(members[0]) in html(page) and url in html(client.get(page_url(members[0])))
    assert "on_success Note has not been enqueued" in text(page)
    assert MARKUP not in html(listing) + html(page) and MARKUP in text(page)


def test_retrying_the_failed_members_retries_no_other_job(any_project):
    url, members = failing_batch()
    Raise.perform_later()
    Hand().work_off()
    ledger.write("mended")
    operations.retry(JobRecord.objects.filter(state="scheduled"), "a person")
    client = superuser()

    assert "2 jobs were queued" in text(confirm(client, client.post(url, {"action": "retry"})))

    Hand().work_off()
    assert states() == {"finished": 5, "failed": 1} and "done" in ledger.read()
    assert "Succeeded" in text(client.get(url)) and "4 of 4 ended" in text(client.get(BATCHES))


def test_a_viewer_can_look_but_not_retry(project):
    url, _ = failing_batch()
    viewer = logged_in("view_jobrecord")

    assert "Retry the failed" not in text(viewer.get(url))
    assert viewer.post(url, {"action": "retry"}).status_code == 403
    assert logged_in().get(url).status_code == 403


def test_the_list_is_paged_and_filtered(project):
    failing_batch()
    for number in range(operations.BATCHES_PER_PAGE):
        with Batch(f"empty {number}"):
            pass
    client = superuser()

    first = client.get(BATCHES)
    older = client.get(BATCHES, {"before": first.context["older_than"]})

    assert "March import" not in text(first) and "March import" in text(older)
    assert "empty" not in text(client.get(BATCHES, {"show": " Failed ", "before": "x"}))


def test_a_batch_that_is_gone_says_so(project):
    page = superuser().get(f"{BATCHES}{Batch().batch_id}/", follow=True)

    assert "That batch does not exist" in text(page)


def test_jobs_show_names_a_members_batch(project):
    _, members = failing_batch()

    assert "March import" in jobs_command("show", members[0].job_id)


def test_a_blocked_job_says_why_and_its_class_shows_the_limit(project):
    _, blocked = Sync.perform_later("a"), Sync.perform_later("a")
    client = superuser()

    assert "waiting for its turn under a limit" in text(client.get(page_url(blocked)))
    assert "At most 1 at once for each key" in text(client.get(CLASSES))
