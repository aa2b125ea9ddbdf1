"""Write what people do to the admin's own history, and read it back."""
from typing import Any, Iterable

from django.contrib.admin.models import CHANGE, LogEntry
from django.contrib.contenttypes.models import ContentType
from django.db import connections, router
from django.db.models import QuerySet
from django.http import HttpRequest

from django_activejob.models import JobRecord
from django_activejob.models.fields import text_for_column
from django_activejob.text import one_line

# Also the id in an entry that is about no one job, so that the admin's link to it leads there.
PAGE = "history"
MOST_SHOWN = 100


def note(request: HttpRequest, message: str) -> None:
    note_each(request, JobRecord, [(PAGE, message)], message)


def note_each(
    request: HttpRequest, model: Any, subjects: Iterable[tuple[object, str]], message: str
) -> None:
    """Each subject is an id and a name."""
    user: Any = request.user
    connection = connections[router.db_for_write(LogEntry)]
    content_type = ContentType.objects.get_for_model(model, for_concrete_model=False)
    LogEntry.objects.bulk_create(
        LogEntry(
            user_id=user.pk,
            content_type_id=content_type.pk,
            object_id=str(pk),
            object_repr=text_for_column(one_line(name), connection)[:200],
            action_flag=CHANGE,
            change_message=text_for_column(one_line(message), connection),
        )
        for pk, name in subjects
    )


def latest(**filters: str) -> QuerySet:
    entries = LogEntry.objects.filter(content_type=ContentType.objects.get_for_model(JobRecord))
    return entries.filter(**filters).select_related("user").order_by("-pk")[:MOST_SHOWN]
