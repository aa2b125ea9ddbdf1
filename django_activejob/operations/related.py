"""Find the jobs that have a record as an argument, unless it is masked there."""
import json
import re
from contextlib import suppress
from functools import reduce
from itertools import accumulate, islice
from operator import or_
from typing import NamedTuple, Sequence

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import router
from django.db.models import Model, Q, QuerySet
from django.db.models.functions import Left, Length

from django_activejob.arguments import wire
from django_activejob.arguments.global_id import GlobalID, key_of, model_named, name_of_model
from django_activejob.batching import MOST_PARAMETERS
from django_activejob.core import deserializing
from django_activejob.core.privacy import Contents
from django_activejob.errors import MalformedJob, UnreadableJob
from django_activejob.models import JobRecord
from django_activejob.models.bounded_reads import Reach
from django_activejob.operations.scanning import Found, scan

# Of each payload, so that the largest cannot use up the time.
CHARACTERS_SEARCHED = 100_000

_TYPED = re.compile(r"(\w+\.\w+)[\s/:#]+(\S.*)")


class Subject(NamedTuple):
    """A record, which may have been deleted."""

    model: type[Model]
    key: str  # As in a GlobalID.
    alias: str | None = None  # None for any.

    @classmethod
    def of(cls, instance: Model) -> "Subject":
        model = type(instance)
        return cls(model, key_of(model, instance.pk), router.db_for_write(model, instance=instance))

    @classmethod
    def typed(cls, text: str) -> "Subject | None":
        """From ``shop.Order 42``, or from a GlobalID."""
        with suppress(UnreadableJob, ValidationError, ValueError):
            if match := _TYPED.fullmatch(text.strip()):
                app, _, name = match[1].partition(".")
                label = next(
                    (each for each in apps.app_configs if each.lower() == app.lower()), app
                )
                model = model_named(f"{label}.{name}")
                return cls(model, key_of(model, match[2]))
            parsed = GlobalID.parse(text)
            return cls(parsed.model, key_of(parsed.model, parsed.id), parsed.alias)
        return None

    def is_named_by(self, uri: str) -> bool:
        if uri.partition("?")[0].endswith(f"/{self.key}"):
            with suppress(UnreadableJob):
                parsed = GlobalID.parse(uri)
                return parsed.model in self.models() and self.alias in (None, parsed.alias)
        return False

    def models(self) -> list[type[Model]]:
        """With its proxies, and what it is one of."""
        concrete = self.model._meta.concrete_model
        return [each for each in apps.get_models() if each._meta.concrete_model is concrete]


def jobs_about(subject: Subject, lists: Sequence[QuerySet], condition: Q, reach: Reach) -> Found:
    lists = [each.alias(opening=Left("payload", CHARACTERS_SEARCHED)) for each in lists]
    found = scan(lists, condition & _may_mention(subject), reach, number=Length("payload"))
    fitting = max(sum(total <= wire.MAX_BYTES for total in accumulate(found.rows.values())), 1)
    opened = list(islice(found.rows, min(fitting, MOST_PARAMETERS)))
    texts = dict(JobRecord.objects.filter(pk__in=opened).values_list("pk", "payload"))
    rows = {pk: 1 for pk in opened if _has_as_an_argument(texts.get(pk, ""), subject)}
    # If none shows it, even saying that there were more could give a masked one away.
    has_more = rows and len(opened) < len(found.rows)
    return Found(rows, len(opened) if has_more else found.rows_read)


def _may_mention(subject: Subject) -> Q:
    names = {name for each in subject.models() for name in (name_of_model(each), each._meta.label)}
    endings = ['"', "?"] if len(settings.DATABASES) > 1 else ['"']
    starts = (json.dumps(f"/{name}/{subject.key}")[1:-1] for name in sorted(names))
    any_form = (Q(opening__contains=start + end) for start in starts for end in endings)
    # The first test spares most rows the others.
    return Q(opening__contains=f"/{subject.key}") & reduce(or_, any_form)


def _has_as_an_argument(text: str, subject: Subject) -> bool:
    try:
        return any(map(subject.is_named_by, Contents.of(deserializing.parse(text)).references()))
    except MalformedJob:
        return False
