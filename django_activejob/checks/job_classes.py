"""Whether each job class could be enqueued."""
from collections import defaultdict
from typing import Any, Iterator

from django.core import checks
from django.db import DEFAULT_DB_ALIAS

from django_activejob import conf
from django_activejob.checks.messages import errors_from
from django_activejob.core import registry, serializing, signature
from django_activejob.core.adapter_lookup import get_adapter
from django_activejob.core.job import ApplicationJob
from django_activejob.flow.limits import limits_of


def check_job_class(cls: type[ApplicationJob]) -> Iterator[checks.Error]:
    if cls.queue_adapter is not None:
        yield from errors_from(lambda: get_adapter(cls), "activejob.E001")
    yield from errors_from(lambda: registry.require_own_name(cls), "activejob.E005")
    if not hasattr(cls, "perform"):
        return
    yield from errors_from(lambda: _check_attributes(cls), "activejob.E006")
    if cls.atomic and conf.get("DATABASE") != DEFAULT_DB_ALIAS:
        yield checks.Error(
            f"{cls.job_name} has atomic = True, but the job tables are not on 'default', "
            "so its writes and its completion cannot share a transaction.",
            hint="Remove atomic = True, or remove ACTIVEJOB['DATABASE'].",
            id="activejob.E007",
        )


def check_groups() -> Iterator[checks.Error]:
    first: dict[tuple[str, bool], tuple[str, object]] = {}
    for cls in registry.all_classes():
        declared = defaultdict(set)
        for limit in limits_of(cls):
            if limit.group:
                declared[limit.group, limit.per is None].add((limit.shape, limit.size))
        for kind, limits in declared.items():
            name, its_limits = first.setdefault(kind, (cls.job_name, limits))
            if its_limits != limits:
                yield checks.Error(
                    f"{name} and {cls.job_name} give the group {kind[0]!r} different limits.",
                    hint="Give both the same size and per, and a key to both or neither.",
                    id="activejob.E012",
                )


def _check_attributes(cls: Any) -> None:
    signature.check_class(cls)
    # A method's answer depends on the arguments, so it is checked at enqueue.
    if not callable(cls.queue_name):
        serializing.queue_name_of(cls)
    if not callable(cls.priority):
        serializing.priority_of(cls)
