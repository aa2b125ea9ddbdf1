"""The recurring jobs."""
import re
from typing import Any

from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from django_activejob import operations
from django_activejob.admin import history
from django_activejob.admin.pages.base import Page
from django_activejob.templatetags.activejob import last_part


class Schedules(Page):
    name, title = "schedules", _("Schedules")

    def contents(self) -> dict[str, Any]:
        return {
            "problems": list(self.status.absence_of_workers()),
            "schedules": operations.schedules(),
        }

    def post(self, request: HttpRequest) -> HttpResponse:
        acts = {"pause": self._pause, "resume": self._resume, "run": self._run}
        if (act := acts.get(request.POST.get("action", ""))) is None:
            raise BadRequest("The action must be pause, resume or run.")
        try:
            schedule = operations.schedule_named(request.POST.get("schedule", ""))
            has_worked, text = act(schedule, request.user.get_username())
            text %= f"{last_part(schedule.job_class.job_name)} ({schedule.timing})"
        except operations.NotFound as error:
            has_worked, text = False, str(error)
        except operations.NotEnqueued as error:
            has_worked, text = False, gettext("Nothing was enqueued. %s") % error
        self.say(text, has_worked)
        if has_worked:
            history.note(request, text)
        return self.go_back()

    def _pause(self, schedule: Any, by: str) -> tuple[bool, str]:
        if operations.pause_schedule(schedule, by):
            return True, gettext("Paused the schedule of %s.")
        return False, gettext("%s was paused already.")

    def _resume(self, schedule: Any, by: str) -> tuple[bool, str]:
        if operations.resume_schedule(schedule, by):
            return True, gettext("Resumed the schedule of %s.")
        return False, gettext("%s was not paused.")

    def _run(self, schedule: Any, by: str) -> tuple[bool, str]:
        seen = re.fullmatch("[0-9]{1,9}", self.request.POST.get("seen", ""))
        operations.run_schedule(schedule, by, int(seen[0]) if seen else None)
        return True, gettext("Enqueued %s.")
