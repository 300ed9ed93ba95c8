"""Writing many rows of one table in one statement.

The ORM builds an expression for every value, which costs more than starting a run's process.
"""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models

from tickwork.core.db.database import batches
from tickwork.core.db.deferring import Deferrable
from tickwork.core.models.fields import JsonField

M = TypeVar("M", bound=models.Model)

ROWS_A_STATEMENT = 100  # With no long text, this many fit a packet of 1 MB.
TEXT_A_STATEMENT = 128 * 1024


def insert(rows: Sequence[M]) -> None:
    """Insert the rows, and give each its id if the table numbers them."""
    for batch in batches(rows, ROWS_A_STATEMENT):
        _insert(batch)


def _insert(rows: Sequence[M]) -> None:
    statement, meta = _Statement(rows), rows[0]._meta
    columns = _columns(type(rows[0]), None)
    values = zip(*statement.values(columns), strict=True)
    if (half := len(rows) // 2) and statement.text_size > TEXT_A_STATEMENT:
        _insert(rows[:half])
        _insert(rows[half:])
        return
    names = ", ".join([column.name for column in columns])
    tuples = "), (".join(map(", ".join, values))
    sql = f"INSERT INTO `{meta.db_table}` ({names}) VALUES ({tuples})"
    if meta.auto_field:
        for row, pk in zip(rows, statement.execute_for_ids(sql), strict=True):
            row.pk = pk
    else:
        statement.execute(sql)
    for row in rows:
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def update(rows: Sequence[M], field_names: Sequence[str]) -> None:
    """Save these fields of rows that the caller has locked."""
    for batch in batches(rows, ROWS_A_STATEMENT):
        _update(batch, tuple(field_names))


def _update(rows: Sequence[M], field_names: tuple[str, ...]) -> None:
    statement, table = _Statement(rows), rows[0]._meta.db_table
    ids = [f"{row.pk:d}" for row in rows]
    columns = _columns(type(rows[0]), field_names)
    pairs = zip(columns, statement.values(columns), strict=True)
    settings = ", ".join([f"{column.name} = {_by_id(ids, values)}" for column, values in pairs])
    if (half := len(rows) // 2) and statement.text_size > TEXT_A_STATEMENT:
        _update(rows[:half], field_names)
        _update(rows[half:], field_names)
        return
    statement.execute(f"UPDATE `{table}` SET {settings} WHERE id IN ({', '.join(ids)})")


def _by_id(ids: list[str], values: list[str]) -> str:
    if values.count(values[0]) == len(values):
        return values[0]
    cases = " ".join([f"WHEN {pk} THEN {value}" for pk, value in zip(ids, values, strict=True)])
    return f"CASE id {cases} END"


class _Column(NamedTuple):
    field: Any
    name: str
    takes_numbers: bool
    takes_text: bool


def _describe(model: type[models.Model], names: tuple[str, ...] | None) -> list[_Column]:
    """Without names, all but an id that the table gives."""
    meta = model._meta
    given = [field for field in meta.concrete_fields if field is not meta.auto_field]
    fields: list[Any] = given if names is None else [meta.get_field(name) for name in names]
    numeric = models.IntegerField, models.ForeignKey, models.BooleanField
    textual = models.CharField, JsonField
    return [
        _Column(field, f"`{field.column}`", isinstance(field, numeric), isinstance(field, textual))
        for field in fields
    ]


_columns: Callable[[Any, tuple[str, ...] | None], list[_Column]] = cache(_describe)


class _Statement:
    """Whole numbers, instants and empty text are written out. All else is a parameter."""

    def __init__(self, rows: Sequence[models.Model]) -> None:
        self.text_size = 0
        self._connection = connections[DEFAULT_DB_ALIAS]
        self._rows = list(map(vars, rows))
        self._parameters: dict[str, Any] = {}

    def values(self, columns: Sequence[_Column]) -> list[list[str]]:
        """For each column, the SQL for each row's value. Most hold one value throughout."""
        count, found = len(self._rows), []
        for column in columns:
            name = column.field.attname
            given = [row[name] for row in self._rows]
            first = given[0]
            # Equal mappings may be stored differently, as {"n": 1} and {"n": True} are.
            if given.count(first) == count and not (first and isinstance(first, (dict, list))):
                found.append([self._sql_for(column, first, count)] * count)
            else:
                found.append([self._sql_for(column, value, 1) for value in given])
        return found

    def _sql_for(self, column: _Column, value: object, times: int) -> str:
        if value is None and column.field.null:
            return "NULL"
        if column.takes_numbers and isinstance(value, int):
            return f"{value:d}"
        if column.takes_text and value in ("", {}):
            return "''"
        if isinstance(value, datetime) and value.tzinfo:
            return f"'{value.astimezone(UTC).isoformat(' ').removesuffix('+00:00')}'"
        name = f"p{len(self._parameters)}"
        self._parameters[name] = stored = column.field.get_db_prep_save(value, self._connection)
        self.text_size += times * len(stored) if isinstance(stored, str) else 0
        return f"%({name})s"

    def execute(self, sql: str) -> None:
        with self._connection.cursor() as cursor:
            cursor.execute(Deferrable(sql), self._parameters or None)

    def execute_for_ids(self, insert: str) -> Sequence[int]:
        with self._connection.cursor() as cursor:
            if self._connection.features.can_return_rows_from_bulk_insert:
                cursor.execute(f"{insert} RETURNING id", self._parameters or None)
                return sorted(pk for (pk,) in cursor.fetchall())
            # MySQL numbers the rows of one INSERT ... VALUES without gaps, in every lock mode.
            cursor.execute(Deferrable(insert), self._parameters or None)
            cursor.execute("SELECT LAST_INSERT_ID(), @@auto_increment_increment")
            first, step = cursor.fetchone()
            return range(first, first + step * len(self._rows), step)
