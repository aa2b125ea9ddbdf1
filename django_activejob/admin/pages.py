"""The pages that sum things up."""
from collections import defaultdict
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from django_activejob import operations
from django_activejob.admin import history
from django_activejob.admin.chart import chart_for
from django_activejob.admin.job_list import state_tabs
from django_activejob.admin.page import Page
from django_activejob.models import State
from django_activejob.text import quoted

CAUSES_AT_A_GLANCE = 5
QUEUES_AT_A_GLANCE = WORKERS_AT_A_GLANCE = 10
JOBS_AT_A_GLANCE = 3

_TROUBLES = {
    State.FAILED: _("Failed, and waiting for a person"),
    State.RETRYING: _("Waiting for a retry"),
}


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
                for state, heading in _TROUBLES.items()
            ],
            "queues": by_urgency[:QUEUES_AT_A_GLANCE],
            "queue_count": len(by_urgency),
            "workers": _with_their_jobs(self.status)[0][:WORKERS_AT_A_GLANCE],
            "worker_count": len(self.status.workers),
            "needs_workers": self.status.needs_workers,
        }


class Failures(Page):
    name, title = "failures", _("Failures")

    def contents(self) -> dict[str, Any]:
        failed = operations.causes_of(State.FAILED, operations.FAR)
        retrying = operations.causes_of(State.RETRYING, operations.FAR[1:])  # They share a second.
        return {"troubles": zip(_TROUBLES.values(), [failed, retrying])}


class Queues(Page):
    name, title = "queues", _("Queues")

    def contents(self) -> dict[str, Any]:
        return {
            "problems": list(self.status.problems()),
            "queues": self.status.queues,
            "is_capped": operations.any_is_cut(*(queue.queued for queue in self.status.queues)),
            "needs_workers": self.status.needs_workers,
        }

    def post(self, request: HttpRequest) -> HttpResponse:
        if (action := request.POST.get("action")) not in ("pause", "resume"):
            return HttpResponseBadRequest("The action must be pause or resume.")
        known = [each.name for each in self.status.queues]
        try:
            name = operations.queue_named(request.POST.get("queue", ""), known)
        except operations.NotFound as error:
            self.say(str(error), has_worked=False)
            return self.go_back()
        if action == "pause":
            has_worked = operations.pause(name, request.user.get_username())
            done, needless = gettext("Paused the queue %s."), gettext("%s was paused already.")
        else:
            has_worked = operations.resume(name, request.user.get_username())
            done, needless = gettext("Resumed the queue %s."), gettext("%s was not paused.")
        self.say((done if has_worked else needless) % quoted(name), has_worked)
        if has_worked:
            history.note(request, done % quoted(name))
        if action == "pause" and (doubt := operations.doubt_about(name, known)):
            self.say(doubt, has_worked=False)
        return self.go_back()


class Workers(Page):
    name, title = "workers", _("Workers")

    def contents(self) -> dict[str, Any]:
        workers, elsewhere = _with_their_jobs(self.status)
        return {
            "problems": list(self.status.absence_of_workers()),
            "workers": workers,
            "elsewhere": elsewhere,
            "most_jobs": 1024,
        }


class JobClasses(Page):
    name, title = "classes", _("Job classes")

    def contents(self) -> dict[str, Any]:
        return {"classes": operations.job_classes()}


class History(Page):
    name, title = history.PAGE, _("History")

    def contents(self) -> dict[str, Any]:
        return {"entries": history.latest(), "most": history.MOST_SHOWN}


def _with_their_jobs(status: operations.Status) -> tuple[list[Any], list[Any]]:
    """Each worker with its running jobs, and the jobs that other consumers are running."""
    by_worker = defaultdict(list)
    for each in status.running:
        by_worker[each.run.worker].append(each)
    return [(worker, by_worker[worker.pk]) for worker in status.workers], by_worker[None]
