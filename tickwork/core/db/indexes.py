"""Reading a large table along an index of our choosing.

Left to choose, a database goes by its statistics. With those, it may reach an old page through all
newer rows, look for a quiet project's runs among everyone's, or sort all of history.
"""

from typing import Any, TypeVar

from django.db import connection
from django.db.models import OuterRef, QuerySet
from django.db.models.sql.datastructures import BaseTable

Rows = TypeVar("Rows", bound=QuerySet[Any, Any])


def newest_first(rows: Rows, **key: object) -> Rows:
    """Those with these values, by the index on just these fields; with none, by the primary key."""
    meta = rows.model._meta
    names = {tuple(index.fields): index.name for index in meta.indexes}
    rows = along(names[tuple(key)] if key else None, rows)
    columns = (f"-{getattr(meta.get_field(field), 'attname', field)}" for field in key)
    rows = rows.order_by(*columns, "-pk")
    if connection.vendor != "mysql" or any(isinstance(value, OuterRef) for value in key.values()):
        return rows.filter(**key)
    # Given an equality, MariaDB starts at the newest entry, whatever bounds the id is given.
    ends = {f"{field}__{end}": value for field, value in key.items() for end in ("gte", "lte")}
    # With no bound on the id, MySQL 8.4 may read such a range oldest first, whatever the order.
    return rows.filter(**ends, pk__gt=0)


def along(index: str | None, rows: Rows) -> Rows:
    """Read by this index; None is the primary key. The query fails if the index is lost."""
    rows = rows.all()
    alias = rows.query.get_initial_alias()
    rows.query.alias_map[alias] = _IndexedTable(rows.model._meta.db_table, alias, index)
    return rows


def hint(index: str | None) -> str:
    """The index hint that follows a table's name in SQL."""
    if connection.vendor == "mysql":
        return f"FORCE INDEX ({index or 'PRIMARY'})"
    return f"INDEXED BY {index}" if index else "NOT INDEXED"


class _IndexedTable(BaseTable):
    """A table with an index hint, which the ORM cannot express."""

    def __init__(self, table_name: str, alias: str | None, index: str | None) -> None:
        super().__init__(table_name, alias)
        self._index = index

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        sql, values = super().as_sql(compiler, connection)
        return f"{sql} {hint(self._index)}", values

    def relabeled_clone(self, change_map: Any) -> "_IndexedTable":
        alias = change_map.get(self.table_alias, self.table_alias)
        return _IndexedTable(self.table_name, alias, self._index)
