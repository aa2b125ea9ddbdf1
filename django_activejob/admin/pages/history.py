"""What people have done here."""
from typing import Any

from django.utils.translation import gettext_lazy as _

from django_activejob.admin import history
from django_activejob.admin.pages.base import Page


class History(Page):
    name, title = history.PAGE, _("History")

    def contents(self) -> dict[str, Any]:
        return {"entries": history.latest(), "most": history.MOST_SHOWN}
