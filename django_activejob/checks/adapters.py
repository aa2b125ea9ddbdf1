"""Whether each adapter is set up, and can do what its jobs ask."""
from contextlib import suppress
from typing import Any, Iterable, Iterator

from django.core import checks
from django.core.exceptions import ImproperlyConfigured

from django_activejob.adapters import AsyncAdapter, BrokerAdapter, choice
from django_activejob.core import registry, rules
from django_activejob.core.adapter_lookup import get_adapter
from django_activejob.core.job import ApplicationJob
from django_activejob.text import class_path, shorten


@checks.register("activejob", deploy=True)
def check_for_deployment(**kwargs: Any) -> list[checks.CheckMessage]:
    with suppress(ImproperlyConfigured):
        if any(isinstance(each, AsyncAdapter) for each in choice.adapters_in_use()):
            message = "The async adapter keeps due jobs in memory, so a crash loses them."
            hint = "Use it only in development. Deploy with 'database', and run manage.py runjobs."
            return [checks.Warning(message, hint=hint, id="activejob.W005")]
    return []


def check_adapter(adapter: object) -> Iterator[checks.CheckMessage]:
    if not isinstance(adapter, BrokerAdapter):
        return
    classes = [cls for cls in registry.all_classes() if get_adapter(cls) is adapter]
    # The others are only base classes.
    classes = [c for c in classes if hasattr(c, "perform") or c.job_name != class_path(c)]
    try:
        yield from adapter.check(classes)
    except ImproperlyConfigured as error:
        yield checks.Error(str(error), id="activejob.E010")
    name = f"The {adapter.name} adapter" if adapter.name else type(adapter).__name__
    if not adapter.honours_priority and (found := _names(filter(_has_a_priority, classes))):
        yield checks.Warning(
            f"{name} runs the jobs in a queue in order of arrival, so it ignores the priority of "
            f"{found}.",
            hint="Give urgent jobs a queue of their own, and serve that first.",
            id="activejob.W001",
        )
    if not adapter.stops_stuck_jobs and (found := _names(c for c in classes if c.timeout)):
        yield checks.Warning(
            f"{name} cannot kill a job that does not heed its timeout, as may be so for {found}.",
            hint="See the table of promises in the manual's page on backends.",
            id="activejob.W002",
        )


def _has_a_priority(cls: type[ApplicationJob]) -> bool:
    return bool(cls.priority) or any(rule.changes.priority for rule in rules.retry_rules_of(cls))


def _names(classes: Iterable[type[ApplicationJob]]) -> str:
    return shorten(", ".join(cls.job_name for cls in classes), 300)
