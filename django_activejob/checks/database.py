"""Whether the job tables can live where they are meant to."""
from typing import Any, Iterator

from django.core import checks
from django.db import connections, router

from django_activejob import conf
from django_activejob.arguments import wire
from django_activejob.checks.settings import check_settings
from django_activejob.models import JobRecord

SUPPORTED_VENDORS = ("sqlite", "postgresql", "mysql")
OLDEST_SQLITE = (3, 24)  # The first with ON CONFLICT DO UPDATE.


def check_database() -> Iterator[checks.CheckMessage]:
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


@checks.register(checks.Tags.database)
def check_packet_size(databases: Any = None, **kwargs: Any) -> list[checks.CheckMessage]:
    """A driver's quoting can double the size of the largest payload or result."""
    if any(check_settings()) or conf.get("DATABASE") not in (databases or ()):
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
