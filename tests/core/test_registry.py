"""A worker finds each class by the name that it has on the wire."""
import pytest

from django_activejob import ApplicationJob, EnqueueError, InvalidOption, UnreadableJob
from django_activejob.core import registry
from django_activejob.models import JobRecord
from tests.sample.jobs import MadeFirst, MadeLast, Noop, Note
from tests.sample.jobs.moved import Moved
from tests.support import ledger
from tests.support.interleaving import at_every_line
from tests.support.project import record_of, rewrite_payload


class NamedOutsideAJobsModule(Note):
    job_name = "Billing::NoteJob"


class RunByRails(ApplicationJob):
    job_name = "Billing::InvoiceJob"
    queue_name = "rails"


def test_job_name_defaults_to_the_dotted_path_and_is_not_inherited():
    class Child(Moved):
        pass

    assert Note.job_name == "tests.sample.jobs.Note"
    assert Child.job_name.endswith("<locals>.Child")


def test_a_worker_finds_a_named_class_wherever_it_is_and_after_it_moved(project):
    NamedOutsideAJobsModule.perform_later("by its module")
    moved = Moved.perform_later("by discovery")
    rewrite_payload(moved, "tests.sample.jobs.moved", "tests.sample.old_place")
    before_it_had_a_name = Moved.perform_later("by its path")
    rewrite_payload(before_it_had_a_name, "Legacy::NoteJob", "tests.sample.jobs.moved.Moved")

    project.drain()

    assert ledger.read() == ["by its module", "by discovery", "by its path"]
    assert record_of(moved).job_class == "Legacy::NoteJob"


def test_a_class_with_a_name_and_no_perform_is_enqueued_for_another_program(project):
    job = RunByRails.perform_later(1, anything=2)

    project.drain()

    assert (record_of(job).state, record_of(job).executions) == ("retrying", 0)
    assert "leave its queue out" in record_of(job).error_message
    with pytest.raises(EnqueueError, match="cannot run here"):
        RunByRails.perform_now()


def test_threads_wait_for_a_module_that_one_of_them_is_importing(project):
    for _ in range(4):
        rewrite_payload(Noop.perform_later(), Noop.job_name, "tests.sample.slow_import.Declines")

    project.drain("--threads=4")

    assert [record.state for record in JobRecord.objects.all()] == ["discarded"] * 4


def test_a_class_that_another_thread_is_defining_is_either_unknown_or_whole():
    seen = set()

    def look_it_up():
        try:
            seen.add(type(ApplicationJob.deserialize({"job_class": "Late"})))
        except UnreadableJob:
            seen.add(None)

    with at_every_line(registry, look_it_up):

        class Late(Noop):
            job_name = "Late"

    assert seen == {None, Late}


def test_a_class_in_a_function_is_refused(project):
    class Local(Noop):
        pass

    with pytest.raises(EnqueueError, match="No worker could find.*Local.*top level"):
        Local.perform_later()

    assert not JobRecord.objects.exists()


def test_a_class_whose_name_a_later_one_took_is_refused(project):
    with pytest.raises(EnqueueError, match="its own job_name"):
        MadeFirst.perform_later()
    MadeLast.perform_later()

    project.drain()

    assert ledger.read() == ["last"]


def test_a_class_in_a_script_or_outside_the_apps_is_refused(project, tmp_path):
    define = "from tests.sample.jobs import Noop\nclass Stray(Noop): pass\n"
    (tmp_path / "stray.py").write_text(define)
    set_up = f"import django, sys; django.setup(); sys.path.append({str(tmp_path)!r})\n"

    script = project.python("-c", f"{set_up}{define}Stray.perform_later()")
    outside = project.python("-c", f"{set_up}import stray; stray.Stray.perform_later()")

    script.wait_for_output("No worker could find __main__.Stray")
    outside.wait_for_output("stray is not part of an installed app")


def test_two_classes_with_one_name_are_refused_on_both_sides(adapter):
    data = Moved().serialize()

    class Impostor(Noop):
        job_name = Moved.job_name

    with pytest.raises(EnqueueError, match="Moved and .*Impostor have the same job_name"):
        Moved.perform_later()
    with pytest.raises(UnreadableJob, match="same job_name"):
        ApplicationJob.deserialize(data)


@pytest.mark.parametrize("name", ["", 5, "x" * 191, "a\nb"])
def test_an_unusable_job_name_is_refused_when_the_class_is_defined(name):
    with pytest.raises(InvalidOption, match="job_name must be"):
        type("Odd", (Noop,), {"job_name": name})
