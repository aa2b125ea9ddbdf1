"""The sample project on one set of databases, seen from the test and from other processes."""
import copy
import io
import json
import sys
from collections import Counter
from contextlib import ExitStack
from importlib import import_module

from django.apps import apps
from django.conf import settings
from django.contrib.contenttypes.models import ContentType
from django.core.management import call_command
from django.db import connections
from django.db.models import Count
from django.test import override_settings
from django.utils import timezone

from django_activejob import ApplicationJob, operations
from django_activejob.adapters.running.consumer_monitor import consumer_monitor
from django_activejob.models import JobRecord, WorkerRecord
from tests.support import ledger
from tests.support.processes import Process
from tests.support.waiting import wait_until

# The checks load the admin, which would be a fifth of the start of each of hundreds of workers.
_RUNJOBS = ("runjobs", "--processes=1", "--skip-checks")
_KEPT_TABLES = {"auth.Permission", "contenttypes.ContentType"}


def connect_to(databases):
    for alias, options in databases.items():
        connections[alias].close()
        connections.settings[alias] = copy.deepcopy(options)
        del connections[alias]
    ContentType.objects.clear_cache()


def migrate(databases):
    connect_to(databases)
    for alias in databases:
        call_command("migrate", database=alias, run_syncdb=True, verbosity=0)


class Project(ExitStack):
    def __init__(self, server):
        super().__init__()
        self.server = server
        self.settings = {"DATABASES": server.databases()}
        connect_to(server.databases())
        self.callback(self._empty_tables)

    def configure(self, **settings):
        """Change settings here, and in the processes that are started from now on."""
        self.settings.update(settings)
        settings.pop("DATABASES", None)  # Overriding it would not reach the connections.
        self.enter_context(override_settings(**settings))
        connect_to(self.settings["DATABASES"])

    def lose_workers_after(self, seconds):
        self.set_options(WORKER_LOST_AFTER=seconds)

    def set_options(self, **options):
        self.configure(ACTIVEJOB={**self.settings.get("ACTIVEJOB", {}), **options})

    def use(self, adapter, redis_server):
        """Every broker is set up, on the one Redis, and this adapter is the project's."""
        self.redis_server, self.redis = redis_server, redis_server.connect()
        self.set_options(REDIS_URL=redis_server.url)
        queues = {name: {"URL": redis_server.url} for name in ("default", "other")}
        self.configure(QUEUE_ADAPTER=adapter, RQ_QUEUES=queues, NOTE_FINISHES=True)
        if adapter == "rq":
            self.settings["INSTALLED_APPS"] = [*settings.INSTALLED_APPS, "django_rq"]
        elif adapter == "celery":
            self.use_celery()
        return self

    def use_celery(self, **options):
        import_module("tests.sample.celery")
        options = {"BROKER_URL": self.redis_server.url, **options}
        self.configure(**{f"CELERY_{name}": value for name, value in options.items()})

    def python(self, *arguments, input="", settings={}, through=()):
        options = {**self.settings.get("ACTIVEJOB", {}), **settings.get("ACTIVEJOB", {})}
        env = {
            "DJANGO_SETTINGS_MODULE": "tests.settings",
            "TEST_SETTINGS": json.dumps({**self.settings, **settings, "ACTIVEJOB": options}),
        }
        return self.enter_context(Process([*through, sys.executable, *arguments], env, input=input))

    def manage(self, *arguments, **options):
        return self.python("-m", "django", *arguments, **options)

    def start_worker(self, *arguments, **options):
        worker = self.manage(*_RUNJOBS, *arguments, **options)
        worker.wait_for_output("Dispatching" if "--dispatch-only" in arguments else "Serving")
        return worker

    def start_celery(self, *arguments):
        options = ["--concurrency=1", "--without-mingle", "--loglevel=INFO", *arguments]
        return self.python("-m", "celery", "--app=tests.sample.celery", "worker", *options)

    def drain(self, *arguments, **options):
        """Run all that is due in a real worker, and return what it printed."""
        return self.manage(*_RUNJOBS, "--burst", *arguments, **options).succeed()

    def _empty_tables(self):
        consumer_monitor().finish()  # Or the counts of jobs that ran here would come later.
        connect_to(self.server.databases())
        for connection in connections.all():
            with connection.cursor() as cursor:
                for model in _dependents_first():
                    cursor.execute(f"DELETE FROM {model._meta.db_table}")
            connection.close()


def _dependents_first():
    models = [
        model
        for model in apps.get_models(include_auto_created=True)
        if model._meta.label not in _KEPT_TABLES and not model._meta.proxy
    ]
    return sorted(models, key=lambda model: not any(f.is_relation for f in model._meta.fields))


def jobs_command(*arguments):
    """What ``manage.py jobs`` prints, when run in this process."""
    out = io.StringIO()
    call_command("jobs", *arguments, stdout=out, stderr=out)
    return out.getvalue()


def executed(job):
    """Run the job here, as a consumer would, and return it."""
    ApplicationJob.execute(job.serialize())
    return job


def record_of(job):
    return JobRecord.objects.get(job_id=job.job_id)


def make_due():
    """Skip the waits of all scheduled and retrying jobs."""
    JobRecord.objects.filter(state__in=["scheduled", "retrying"]).update(
        scheduled_at=timezone.now()
    )


def rewrite_payload(job, old, new):
    """Make a stored job look as if another version of the code had written it."""
    payload = record_of(job).payload
    assert old in payload
    JobRecord.objects.filter(job_id=job.job_id).update(payload=payload.replace(old, new))


def worker_pids():
    """Those of the processes that are fetching, once there are any."""
    fetching = WorkerRecord.objects.filter(is_fetching=True).values_list("pid", flat=True)
    return wait_until(lambda: sorted(fetching.all()))


def wait_for_states(timeout=30, **counts):
    try:
        wait_until(lambda: states() == counts, timeout)
    except AssertionError:
        raise AssertionError(f"After {timeout} s, still {states()} and not {counts}") from None


def states():
    """With the jobs that are in Redis, or that finished there and have no row."""
    rows = JobRecord.objects.values_list("state").annotate(Count("pk")).order_by()
    counts = Counter(dict(rows))
    if getattr(settings, "NOTE_FINISHES", False):
        with_rows = JobRecord.objects.values_list("job_id", flat=True)
        counts["finished"] += len(set(ledger.read("finishes")).difference(with_rows))
        counts["queued"] += operations.Status().without_a_row("queued")
    return {state: count for state, count in counts.items() if count}
