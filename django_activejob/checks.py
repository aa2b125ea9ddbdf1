"""System checks: mistakes that ``manage.py check`` can find before any job runs."""
from collections import defaultdict
from contextlib import suppress
from typing import Any, Callable, Iterable, Iterator

from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, connections, router

from django_activejob import conf
from django_activejob.adapters import AsyncAdapter, BrokerAdapter, choice
from django_activejob.arguments import wire
from django_activejob.core import registry, rules, serializing, signature
from django_activejob.core.adapter_lookup import get_adapter
from django_activejob.core.job import ApplicationJob
from django_activejob.errors import ActiveJobError
from django_activejob.flow.limits import limits_of
from django_activejob.models import JobRecord
from django_activejob.text import class_path, shorten

SUPPORTED_VENDORS = ("sqlite", "postgresql", "mysql")
OLDEST_SQLITE = (3, 24)  # The first with ON CONFLICT DO UPDATE.


def _errors_from(attempt: Callable[[], object], id: str, obj: Any = None) -> Iterator[checks.Error]:
    try:
        attempt()
    except (ImproperlyConfigured, ActiveJobError) as error:
        yield checks.Error(str(error), id=id, obj=obj)


@checks.register("activejob")
def check_project(**kwargs: Any) -> list[checks.CheckMessage]:
    errors: list[checks.CheckMessage] = [*_errors_from(get_adapter, "activejob.E001")]
    # The remaining checks read these settings.
    if wrong_settings := list(_check_settings()):
        return [*errors, *wrong_settings]
    errors += _check_database()
    errors += _check_mail()
    for cls in registry.all_classes():
        errors += _check_job_class(cls)
    errors += _check_groups()
    if not any(error.id in ("activejob.E001", "activejob.E006") for error in errors):
        for adapter in choice.adapters_in_use():
            errors += _check_adapter(adapter)
    return list({error.msg: error for error in errors}.values())


def _check_settings() -> Iterator[checks.Error]:
    if not_a_dict := list(_errors_from(conf.given, "activejob.E002")):
        yield from not_a_dict
        return
    for key in conf.given():
        yield from _errors_from(lambda: conf.get(key), "activejob.E002")


def _check_database() -> Iterator[checks.CheckMessage]:
    alias = conf.get("DATABASE")
    if not router.allow_migrate_model(alias, JobRecord):
        yield checks.Error(
            f"A database router keeps the job tables off {alias!r}, where jobs are stored.",
            hint="Let its allow_migrate() accept the app label 'activejob' there, "
            "or name another alias in ACTIVEJOB['DATABASE'].",
            id="activejob.E003",
        )
    if not connections[alias].settings_dict["AUTOCOMMIT"]:
        yield checks.Error(
            f"AUTOCOMMIT is off on {alias!r}, so a worker's writes would never be committed.",
            hint="Name an alias with AUTOCOMMIT on in ACTIVEJOB['DATABASE'].",
            id="activejob.E008",
        )
    if connections[alias].vendor not in (*SUPPORTED_VENDORS, "unknown"):  # Unknown: no DATABASES.
        yield checks.Error(
            f"The job tables cannot live on {connections[alias].display_name}.",
            hint="Name a SQLite, PostgreSQL, MariaDB or MySQL alias in ACTIVEJOB['DATABASE'].",
            id="activejob.E004",
        )
    elif connections[alias].vendor == "sqlite":
        yield from _check_sqlite(connections[alias])


def _check_sqlite(connection: Any) -> Iterator[checks.Error]:
    if connection.Database.sqlite_version_info < OLDEST_SQLITE:
        yield checks.Error(
            f"The job tables cannot live on SQLite {connection.Database.sqlite_version}.",
            hint="Use a Python with SQLite 3.24 or later, or another database.",
            id="activejob.E004",
        )


def _check_mail() -> Iterator[checks.Error]:
    if "EMAIL_BACKEND" in conf.given():
        from django_activejob.mail.delivery import real_backend_class

        yield from _errors_from(real_backend_class, "activejob.E013")


@checks.register(checks.Tags.database)
def check_packet_size(databases: Any = None, **kwargs: Any) -> list[checks.CheckMessage]:
    """A driver's quoting can double the size of the largest payload or result."""
    if any(_check_settings()) or conf.get("DATABASE") not in (databases or ()):
        return []
    connection = connections[conf.get("DATABASE")]
    if connection.vendor != "mysql":
        return []
    with connection.cursor() as cursor:
        cursor.execute("SELECT @@max_allowed_packet")
        (size,) = cursor.fetchone()
    if size > 2.1 * wire.MAX_BYTES:
        return []
    message = f"max_allowed_packet is {size:,} bytes, too small to store the largest jobs."
    return [checks.Error(message, hint="Raise it to 16M on the server.", id="activejob.E009")]


@checks.register("activejob", deploy=True)
def check_for_deployment(**kwargs: Any) -> list[checks.CheckMessage]:
    with suppress(ImproperlyConfigured):
        if any(isinstance(each, AsyncAdapter) for each in choice.adapters_in_use()):
            message = "The async adapter keeps due jobs in memory, so a crash loses them."
            hint = "Use it only in development. Deploy with 'database', and run manage.py runjobs."
            return [checks.Warning(message, hint=hint, id="activejob.W005")]
    return []


def _check_adapter(adapter: object) -> Iterator[checks.CheckMessage]:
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


def _check_job_class(cls: type[ApplicationJob]) -> Iterator[checks.Error]:
    if cls.queue_adapter is not None:
        yield from _errors_from(lambda: get_adapter(cls), "activejob.E001")
    yield from _errors_from(lambda: registry.require_own_name(cls), "activejob.E005")
    if not hasattr(cls, "perform"):
        return
    yield from _errors_from(lambda: _check_attributes(cls), "activejob.E006")
    if cls.atomic and conf.get("DATABASE") != DEFAULT_DB_ALIAS:
        yield checks.Error(
            f"{cls.job_name} has atomic = True, but the job tables are not on 'default', "
            "so its writes and its completion cannot share a transaction.",
            hint="Remove atomic = True, or remove ACTIVEJOB['DATABASE'].",
            id="activejob.E007",
        )


def _check_groups() -> Iterator[checks.Error]:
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
