"""The queues, and pausing them."""
from typing import Any

from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from django_activejob import operations
from django_activejob.admin import history
from django_activejob.admin.pages.base import Page
from django_activejob.text import quoted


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
            raise BadRequest("The action must be pause or resume.")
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
