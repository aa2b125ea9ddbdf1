"""Load the model instances that GlobalIDs name."""
from collections import defaultdict
from contextlib import closing
from typing import Any, Iterable

from django import db
from django.core.exceptions import ObjectDoesNotExist, ValidationError
from django.db.models import Model

from django_activejob.arguments.global_id import GlobalID
from django_activejob.batching import MOST_PARAMETERS, chunks
from django_activejob.errors import DatabaseUnavailable, RecordNotFound, UnreadableJob
from django_activejob.text import quoted

KEYS_PER_QUERY = 30_000  # From 3.32 on, SQLite takes 32,766 parameters.


def locate(uri: str) -> Model:
    """The instance that a GlobalID names, read afresh. Raises RecordNotFound if it is gone."""
    return locate_all([uri])[uri]


def locate_all(uris: Iterable[str]) -> dict[str, Model]:
    """The instance for each URI, with one query for each model and database."""
    groups: dict[tuple[type[Model], str], dict[str, object]] = defaultdict(dict)
    for uri in uris:
        name = GlobalID.parse(uri)
        try:
            groups[name.model, name.alias][uri] = name.pk
        except (ValidationError, ValueError) as error:
            raise UnreadableJob(f"The id in {quoted(uri)} does not fit its model's key.") from error
    found: dict[str, Model] = {}
    for (model, alias), keys in groups.items():
        try:
            found.update(_load(model, alias, keys))
        except db.Error as error:
            raise classify_database_error(error, [alias]) from error
    return found


def _load(model: type[Model], alias: str, keys: dict[str, object]) -> dict[str, Model]:
    rows = model._base_manager.using(alias).order_by()
    by_key = {
        instance.pk: instance
        for batch in chunks(keys.values(), _keys_per_query(db.connections[alias]))
        for instance in rows.filter(pk__in=batch)
    }
    for uri, key in keys.items():
        if key not in by_key:
            try:  # The database has the last word: it may ignore case, say.
                by_key[key] = rows.get(pk=key)
            except ObjectDoesNotExist as error:
                raise RecordNotFound(f"{uri} no longer exists.") from error
    return {uri: by_key[key] for uri, key in keys.items()}


def _keys_per_query(connection: Any) -> int:
    """``in_bulk()`` would take every SQLite for an old one."""
    is_old = connection.vendor == "sqlite" and connection.Database.sqlite_version_info < (3, 32)
    return MOST_PARAMETERS if is_old else KEYS_PER_QUERY


def classify_database_error(error: db.Error, aliases: Iterable[str]) -> Exception:
    """Tell an outage from a schema that does not match the code.

    SQLite and MySQL raise OperationalError for both, so ask whether the database still answers.
    """
    if isinstance(error, (db.OperationalError, db.InterfaceError)):
        for alias in aliases:
            if not answers(db.connections[alias]):
                return DatabaseUnavailable(f"The database {alias!r} cannot be reached: {error}")
    return UnreadableJob(f"An argument cannot be loaded: {error}")


def answers(connection: Any) -> bool:
    """Not ``is_usable()``: PyMySQL's ping reconnects, without Django's set-up of the session."""
    if connection.connection is None:
        return False
    try:
        with connection.wrap_database_errors, closing(connection.connection.cursor()) as cursor:
            cursor.execute("SELECT 1")
    except db.Error:
        return False
    return True
