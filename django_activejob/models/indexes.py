"""An index that PostgreSQL keeps small."""
from typing import Any, cast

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
        if schema_editor.connection.vendor != "postgresql":
            return super().create_sql(model, schema_editor, using, **kwargs)
        # The planner drops a test that the condition implies. If its column led the index, every
        # search would then read the index from the start.
        fixed = [] if self.only.negated else [test[0] for test in cast(Any, self.only.children)]
        fields = [field for field in self.fields if field not in fixed]
        index = models.Index(fields=fields, name=self.name, condition=self.only)
        return index.create_sql(model, schema_editor, using, **kwargs)

    def deconstruct(self) -> Any:
        path, args, kwargs = super().deconstruct()
        return path, args, {**kwargs, "only": self.only}
