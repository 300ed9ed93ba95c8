"""Queries whose cost does not grow with their table."""

from typing import Any, TypeVar

from django.db.models import QuerySet
from django.db.models.sql.datastructures import BaseTable

Rows = TypeVar("Rows", bound=QuerySet[Any, Any])

MOST_COUNTED = 10_000


def count(rows: QuerySet[Any, Any], most: int | None = None) -> int:
    """How many there are, or one more than the most that is worth counting."""
    return rows.order_by().values("pk")[: (MOST_COUNTED if most is None else most) + 1].count()


def in_words(number: int) -> str:
    """What `count` returned, as "42" or "10,000+"."""
    return f"{MOST_COUNTED:,}+" if number > MOST_COUNTED else f"{number:,}"


def along(index: str, rows: Rows) -> Rows:
    """Read by this index. A planner whose statistics predate a backlog would sort all of it."""
    rows = rows.all()
    alias = rows.query.get_initial_alias()
    rows.query.alias_map[alias] = _TableByIndex(rows.model._meta.db_table, alias, index)
    return rows


class _TableByIndex(BaseTable):
    def __init__(self, table_name: str, alias: str | None, index: str) -> None:
        super().__init__(table_name, alias)
        self._index = index

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        sql, values = super().as_sql(compiler, connection)
        hint = "FORCE INDEX ({})" if connection.vendor == "mysql" else "INDEXED BY {}"
        return f"{sql} {hint.format(self._index)}", values

    def relabeled_clone(self, change_map: dict[Any, str]) -> "_TableByIndex":
        alias = change_map.get(self.table_alias, self.table_alias)
        return _TableByIndex(self.table_name, alias, self._index)
