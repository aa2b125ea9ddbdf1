"""The job classes, their rules and how they have fared."""
from typing import Any

from django.utils.translation import gettext_lazy as _

from django_activejob import operations
from django_activejob.admin.pages.base import Page


class JobClasses(Page):
    name, title = "classes", _("Job classes")

    def contents(self) -> dict[str, Any]:
        return {"classes": operations.job_classes()}
