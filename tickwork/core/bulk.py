"""Writing many rows of one table in one statement.

The ORM builds an expression for every value, which costs more than starting a run's process.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models

from tickwork.core.database import batches

M = TypeVar("M", bound=models.Model)

ROWS_A_STATEMENT = 100  # With no long text, so many fit a packet of 1 MB.
TEXT_A_STATEMENT = 128 * 1024


def insert(rows: Sequence[M]) -> None:
    """Insert the rows, and give each its id."""
    for batch in batches(rows, ROWS_A_STATEMENT):
        _insert(batch)


def _insert(rows: Sequence[M]) -> None:
    table = _Table(rows)
    fields = [field for field in rows[0]._meta.concrete_fields if not field.primary_key]
    values = [value for row in zip(*map(table.values, fields), strict=True) for value in row]
    if (half := len(rows) // 2) and _is_long(values):
        _insert(rows[:half])
        _insert(rows[half:])
        return
    columns = ", ".join(table.column(field) for field in fields)
    one_row = f"({_marks(fields)})"
    sql = f"INSERT INTO {table.name} ({columns}) VALUES {', '.join([one_row] * len(rows))}"
    for row, pk in zip(rows, table.insert(sql, values), strict=True):
        row.pk, row._state.adding, row._state.db = pk, False, DEFAULT_DB_ALIAS


def _is_long(values: Sequence[object]) -> bool:
    return sum(len(value) for value in values if isinstance(value, str)) > TEXT_A_STATEMENT


def update(rows: Sequence[M], field_names: Sequence[str]) -> None:
    """Save these fields of rows that the caller has locked."""
    for batch in batches(rows, ROWS_A_STATEMENT):
        table, ids = _Table(batch), [row.pk for row in batch]
        by_id = f"CASE id {' '.join(f'WHEN {pk:d} THEN %s' for pk in ids)} END"
        settings, parameters = [], []
        for field in map(batch[0]._meta.get_field, field_names):
            values = table.values(field)
            is_uniform = values.count(values[0]) == len(values)
            settings.append(f"{table.column(field)} = {'%s' if is_uniform else by_id}")
            parameters += values[:1] if is_uniform else values
        sql = f"UPDATE {table.name} SET {', '.join(settings)} WHERE id IN ({_marks(ids)})"
        with table.connection.cursor() as cursor:
            cursor.execute(sql, parameters + ids)


def _marks(values: Sequence[object]) -> str:
    return ", ".join(["%s"] * len(values))


class _Table:
    def __init__(self, rows: Sequence[models.Model]) -> None:
        self.connection = connections[DEFAULT_DB_ALIAS]
        self.name = self.connection.ops.quote_name(rows[0]._meta.db_table)
        self._rows = rows

    def column(self, field: Any) -> str:
        return self.connection.ops.quote_name(field.column)

    def values(self, field: Any) -> list[Any]:
        """Each row's value, as the driver takes it. Most columns hold one value throughout."""
        given = [getattr(row, field.attname) for row in self._rows]
        if all(value is given[0] for value in given):
            return [field.get_db_prep_save(given[0], self.connection)] * len(given)
        return [field.get_db_prep_save(value, self.connection) for value in given]

    def insert(self, sql: str, values: list[Any]) -> Sequence[int]:
        with self.connection.cursor() as cursor:
            if self.connection.features.can_return_rows_from_bulk_insert:
                cursor.execute(f"{sql} RETURNING id", values)
                return sorted(pk for (pk,) in cursor.fetchall())
            # MySQL numbers the rows of one INSERT ... VALUES without gaps, in every lock mode.
            cursor.execute(sql, values)
            cursor.execute("SELECT LAST_INSERT_ID(), @@auto_increment_increment")
            first, step = cursor.fetchone()
            return range(first, first + step * len(self._rows), step)
