"""Which adapters a project uses, and where a row goes once it is due."""
from typing import Any, Callable, Iterable, Iterator

from django.core import checks
from django.core.exceptions import ImproperlyConfigured

from django_activejob.adapters.broker import BrokerAdapter
from django_activejob.adapters.database.adapter import DatabaseAdapter
from django_activejob.core import payloads, registry
from django_activejob.core.adapter_lookup import adapter_named, get_adapter
from django_activejob.core.job import ApplicationJob
from django_activejob.core.queues import checked_queue_name, with_prefix
from django_activejob.core.rules import retry_rules_of
from django_activejob.errors import EnqueueError, UnreadableJob


def adapters_in_use() -> list[Any]:
    """The project's comes first."""
    adapters = [get_adapter(), *map(get_adapter, registry.all_classes())]
    return list({id(adapter): adapter for adapter in adapters}.values())


def brokers_in_use() -> list[BrokerAdapter]:
    """One of each of the package's own. Any two of a kind share their broker."""
    brokers = [each for each in adapters_in_use() if isinstance(each, BrokerAdapter)]
    return list({each.name: each for each in brokers if each.name}.values())


def adapter_of(job: ApplicationJob) -> Any:
    """A row names no adapter: its class does. None if this process lacks that class."""
    if payloads.of(job).get(payloads.FOREIGN_ENTRY):  # Empty if the text was too large to keep.
        return adapter_named("sidekiq")
    return None if job._load_error else get_adapter(type(job))


def adapter_for(job_name: str) -> Any:
    try:
        return get_adapter(registry.find(job_name))
    except (UnreadableJob, ImproperlyConfigured):  # Whoever gets the row can tell more from it.
        return get_adapter()


def runs_from_rows(adapter: object) -> bool:
    """Whether ``runjobs`` runs such rows itself. An adapter that runs in the caller has none."""
    return isinstance(adapter, DatabaseAdapter) or getattr(adapter, "runs_in_caller", False)


def stays_in_a_row(adapter: object) -> bool:
    """For a process that runs the async adapter's jobs itself."""
    return runs_from_rows(adapter) and not isinstance(adapter, BrokerAdapter)


def has_no_queue(adapter: object) -> bool:
    """As the inline and the test adapter, which need no tables."""
    return stays_in_a_row(adapter) and not isinstance(adapter, DatabaseAdapter)


def queues_performed_on(kind: type, classes: Iterable[type[ApplicationJob]]) -> set[str]:
    """Those named by the classes that have a ``perform``, and an adapter of this kind."""
    own = (cls for cls in classes if hasattr(cls, "perform") and isinstance(get_adapter(cls), kind))
    return {name for cls in own for name in queues_named_by(cls)}


def check_queues(
    classes: Iterable[type[ApplicationJob]], require: Callable[[str, str], object]
) -> Iterator[checks.Error]:
    """``require`` takes a queue's name and a job's, and raises as enqueueing would."""
    for cls in classes:
        for name in queues_named_by(cls):
            try:
                require(name, cls.job_name)
            except EnqueueError as error:
                yield checks.Error(str(error), id="activejob.E011")


def queues_named_by(cls: type[ApplicationJob]) -> list[str]:
    """As far as they are known without a job's arguments."""
    own = [] if callable(cls.queue_name) else [cls.queue_name or "default"]
    for_retries = [rule.changes.queue for rule in retry_rules_of(cls) if rule.changes.queue]
    return [with_prefix(checked_queue_name(name)) for name in (*own, *for_retries)]
