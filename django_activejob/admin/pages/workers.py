"""The workers, and what each is running."""
from collections import defaultdict
from typing import Any

from django.utils.translation import gettext_lazy as _

from django_activejob import operations
from django_activejob.admin.pages.base import Page


class Workers(Page):
    name, title = "workers", _("Workers")

    def contents(self) -> dict[str, Any]:
        workers, elsewhere = with_their_jobs(self.status)
        return {
            "problems": list(self.status.absence_of_workers()),
            "workers": workers,
            "elsewhere": elsewhere,
            "most_jobs": 1024,
        }


def with_their_jobs(status: operations.Status) -> tuple[list[Any], list[Any]]:
    """Each worker with its running jobs, and the jobs that other consumers are running."""
    by_worker = defaultdict(list)
    for each in status.running:
        by_worker[each.run.worker].append(each)
    return [(worker, by_worker[worker.pk]) for worker in status.workers], by_worker[None]
