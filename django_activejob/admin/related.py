"""Show a record's jobs on its own admin page."""
from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.db.models import Model
from django.http import HttpRequest

from django_activejob.global_id import to_global_id
from django_activejob.models import JobRecord

MOST_SHOWN = 20

if TYPE_CHECKING:
    _Base = admin.ModelAdmin
else:
    _Base = object


class RelatedJobsMixin(_Base):
    """Lists the unfinished and failed jobs that have the record as an argument::

    class OrderAdmin(RelatedJobsMixin, admin.ModelAdmin): ...

    It shows them to those who may view jobs, on a site that has the jobs' pages.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if admin.ModelAdmin in cls.__mro__[: cls.__mro__.index(RelatedJobsMixin)]:
            raise TypeError(
                f"Put RelatedJobsMixin before ModelAdmin in the bases of {cls.__name__}."
            )

    def render_change_form(
        self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any
    ) -> Any:
        response: Any = super().render_change_form(request, context, *args, **kwargs)
        jobs_admin, record = self.admin_site._registry.get(JobRecord), context.get("original")
        if record is not None and request.method == "POST":  # The form may have changed its key.
            record = self.get_object(
                request, unquote(context["object_id"]), context.get("to_field")
            )
        is_saved = record is not None and not record._state.adding
        if is_saved and jobs_admin and jobs_admin.has_view_or_change_permission(request):
            response.context_data.update(
                # Read as the page is rendered, which is after the view's transaction.
                activejob_related=lambda: _related_to(record),
                activejob_frame=response.resolve_template(response.template_name),
            )
            response.template_name = "admin/activejob/related_jobs.html"
        return response


def _related_to(record: Model) -> dict[str, Any]:
    from django_activejob import operations  # Late, since every process loads this module.

    found = operations.related_to(record)
    return {
        "found": found,
        "records": operations.summaries(list(found.rows)[:MOST_SHOWN]),
        "cancelled": operations.cancelled_jobs() if found.rows else (),
        "global_id": to_global_id(record),
    }
