"""Jobs, failures, queues and workers at a glance."""
from typing import Any

from django.utils.translation import gettext_lazy as _

from django_activejob import operations
from django_activejob.admin.pages.base import Page
from django_activejob.admin.pages.chart import chart_for
from django_activejob.admin.pages.failures import TROUBLES
from django_activejob.admin.pages.job_list import state_tabs
from django_activejob.admin.pages.workers import with_their_jobs

CAUSES_AT_A_GLANCE = 5
QUEUES_AT_A_GLANCE = WORKERS_AT_A_GLANCE = 10
JOBS_AT_A_GLANCE = 3


class Overview(Page):
    name, title = "overview", _("Overview")

    def contents(self) -> dict[str, Any]:
        by_urgency = sorted(self.status.queues, key=lambda q: (not q.pause, -q.seconds_waited))
        return {
            "problems": list(self.status.problems()),
            "states": state_tabs(self.status),
            "is_capped": operations.any_is_cut(
                *self.status.counts.values(), *(q.queued for q in by_urgency)
            ),
            "most_jobs": JOBS_AT_A_GLANCE,
            "chart": chart_for(self.request.GET.get("period", "")),
            "troubles": [
                (heading, operations.causes_of(state, operations.NEAR, CAUSES_AT_A_GLANCE))
                for state, heading in TROUBLES.items()
            ],
            "queues": by_urgency[:QUEUES_AT_A_GLANCE],
            "queue_count": len(by_urgency),
            "workers": with_their_jobs(self.status)[0][:WORKERS_AT_A_GLANCE],
            "worker_count": len(self.status.workers),
            "needs_workers": self.status.needs_workers,
        }
