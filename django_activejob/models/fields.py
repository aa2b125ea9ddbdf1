"""Columns that behave alike on every database and under every setting."""
import re
from datetime import datetime, timezone
from typing import Any

from django.conf import settings
from django.db import models
from django.utils.timezone import get_default_timezone

from django_activejob.core import clock
from django_activejob.text import escape

_REFUSED = re.compile("[\x00\ud800-\udfff]")
_REFUSED_BY_THREE_BYTE_UTF8 = re.compile("[\x00\ud800-\udfff\U00010000-\U0010ffff]")


def time_for_column(moment: datetime, connection: Any) -> str:
    """How a moment in UTC is passed to the database."""
    text = moment.isoformat(" ")
    return text if connection.vendor == "postgresql" else text.removesuffix("+00:00")


def text_for_column(text: str, connection: Any) -> str:
    """Spell out the characters that the database, or Django's connection to it, would refuse."""
    charset = connection.settings_dict["OPTIONS"].get("charset")
    is_narrow = connection.vendor == "mysql" and charset != "utf8mb4"
    text = escape(_REFUSED_BY_THREE_BYTE_UTF8 if is_narrow else _REFUSED, text)
    if text.isascii() or connection.vendor not in ("mysql", "postgresql"):
        return text
    codec = _codec_of(connection)
    return text.encode(codec, "backslashreplace").decode(codec, "replace")


def _codec_of(connection: Any) -> str:
    """On MySQL the connection's charset sets the limit, and on PostgreSQL the database's."""
    connection.ensure_connection()
    if connection.vendor == "mysql":
        return connection.connection.encoding
    name = connection.connection.get_parameter_status("server_encoding")
    if name == "SQL_ASCII":  # It stores any bytes.
        return "utf-8"
    return connection.Database.extensions.encodings.get(name, "ascii")


class UTCDateTimeField(models.DateTimeField):
    """Stored in UTC even without ``USE_TZ``, since local time repeats an hour each autumn.

    Values read as Django's own do: aware with ``USE_TZ``, and naive local time without.
    """

    def get_prep_value(self, value: Any) -> datetime | None:
        moment = self.to_python(value)
        return moment and clock.from_column(moment)

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> Any:
        moment = value if prepared else self.get_prep_value(value)
        if connection.vendor == "postgresql" or not isinstance(moment, datetime):
            return moment  # In an expression, PostgreSQL could not tell that text is a time.
        return time_for_column(moment, connection)

    def select_format(self, compiler: Any, sql: str, params: Any) -> tuple[str, Any]:
        if compiler.connection.vendor == "postgresql" and not settings.USE_TZ:
            return f"({sql} AT TIME ZONE 'UTC')", params
        return sql, params

    def from_db_value(self, value: datetime | None, expression: Any, connection: Any) -> Any:
        if value is None:
            return None
        if connection.vendor != "postgresql" or not settings.USE_TZ:
            value = value.replace(tzinfo=timezone.utc)
        if settings.USE_TZ:
            return value
        local = value.astimezone(clock.with_fold_support(get_default_timezone()))
        return local.replace(tzinfo=None)


class JobIdField(models.UUIDField):
    """Reads as text, so that it equals the job's own ``job_id``."""

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> str | None:
        return value and str(value)


class _AnyText(models.Field):
    """Takes any text, so that recording an error cannot fail."""

    type_suffixes = {"mysql": " CHARACTER SET utf8mb4"}

    def db_type(self, connection: Any) -> str:
        return f"{super().db_type(connection)}{self.type_suffixes.get(connection.vendor, '')}"

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> Any:
        text = super().get_db_prep_value(value, connection, prepared)
        return text_for_column(text, connection) if isinstance(text, str) else text

    def get_db_prep_save(self, value: Any, connection: Any) -> Any:
        text = super().get_db_prep_save(value, connection)
        return text[: self.max_length] if isinstance(text, str) else text


class AnyTextField(_AnyText, models.TextField):
    pass


class NameField(_AnyText, models.CharField):
    pass


class ExactNameField(NameField):
    """Compares and sorts by code point, where MySQL would take "Mail" for "mail"."""

    type_suffixes = {
        "mysql": " CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
        "postgresql": ' COLLATE "C"',
    }
