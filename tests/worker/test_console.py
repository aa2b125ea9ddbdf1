"""What ``runjobs`` prints."""
import re

from django_activejob import perform_all_later
from tests.sample.jobs import Noop, Raise


def test_it_says_what_it_serves_and_logs_each_job_once_whatever_debug_is(project):
    for debug in (False, True):
        job = Noop.set(queue="mail").perform_later()

        output = project.drain("--queues=urgent,mail*", "--threads=2", settings={"DEBUG": debug})

        assert "Serving queues urgent, then mail* with 1 process of 2 threads" in output
        assert re.findall(rf"INFO (\w+) \S+ {job.job_id}", output) == ["Started", "Finished"]
        assert output.count(job.job_id) == 2


def test_verbosity_zero_keeps_only_warnings(project):
    perform_all_later(Noop(), Raise())

    output = project.drain("-v0")

    assert "ERROR Failed" in output and "INFO" not in output


def test_a_final_failure_mails_the_admins_under_stock_logging(project):
    Raise.perform_later()
    mail = "django.core.mail.backends.console.EmailBackend"

    output = project.drain(settings={"ADMINS": [["Ops", "ops@example.com"]], "EMAIL_BACKEND": mail})

    assert output.count("To: ops@example.com") == 1


def test_a_projects_own_console_format_is_respected(project):
    logging = {
        "version": 1,
        "formatters": {"own": {"format": "own: %(message)s"}},
        "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "own"}},
        "root": {"handlers": ["console"]},
    }
    Noop.perform_later()

    lines = project.drain(settings={"LOGGING": logging}).splitlines()

    assert [line.split()[:2] for line in lines] == [
        ["own:", word] for word in ("Serving", "Started", "Finished", "Stopped:")
    ]


def test_job_lines_reach_a_log_that_goes_through_a_queue(project, tmp_path):
    (tmp_path / "queued_log.py").write_text(
        "import atexit, logging.handlers as h, logging, queue\n"
        "from tests.settings import *\n"
        f"file = logging.FileHandler({str(tmp_path / 'log')!r})\n"
        "listener = h.QueueListener(queue.Queue(), file)\n"
        "listener.start(); atexit.register(listener.stop)\n"
        "logging.getLogger().addHandler(h.QueueHandler(listener.queue))\n"
    )
    Raise.perform_later()

    project.drain(f"--pythonpath={tmp_path}", "--settings=queued_log")

    assert "Failed tests.sample.jobs.Raise" in (tmp_path / "log").read_text()
