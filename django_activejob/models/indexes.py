"""An index that PostgreSQL keeps small."""
from typing import Any

from django.db import models


class PartialOnPostgreSQL(models.Index):
    """Covers the rows that match ``only`` on PostgreSQL, and all rows elsewhere.

    PostgreSQL adds an entry to each index at each change of a row, so it gains the most. MySQL has
    no partial indexes, and SQLite's planner rarely sees that one applies.
    """

    def __init__(self, *, fields: list[str], name: str, only: models.Q) -> None:
        super().__init__(fields=fields, name=name)
        self.only = only

    def create_sql(self, model: Any, schema_editor: Any, using: str = "", **kwargs: Any) -> Any:
        condition = self.only if schema_editor.connection.vendor == "postgresql" else None
        index = models.Index(fields=self.fields, name=self.name, condition=condition)
        return index.create_sql(model, schema_editor, using, **kwargs)

    def deconstruct(self) -> Any:
        path, args, kwargs = super().deconstruct()
        return path, args, {**kwargs, "only": self.only}
