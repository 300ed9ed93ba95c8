"""Writing many rows of one table in one statement.

The ORM builds an expression for every value, which costs more than starting a run's process.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models

from tickwork.core.db.database import batches

M = TypeVar("M", bound=models.Model)

ROWS_A_STATEMENT = 100  # With no long text, so many fit a packet of 1 MB.
TEXT_A_STATEMENT = 128 * 1024


def insert(rows: Sequence[M]) -> None:
    """Insert the rows, and give each its id if the table numbers them."""
    for batch in batches(rows, ROWS_A_STATEMENT):
        _insert(batch)


def _insert(rows: Sequence[M]) -> None:
    statement, meta = _Statement(rows), rows[0]._meta
    fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
    values = zip(*map(statement.values, fields), strict=True)
    if (half := len(rows) // 2) and statement.text_size > TEXT_A_STATEMENT:
        _insert(rows[:half])
        _insert(rows[half:])
        return
    columns = ", ".join(f"`{field.column}`" for field in fields)
    tuples = ", ".join(f"({', '.join(row)})" for row in values)
    sql = f"INSERT INTO `{meta.db_table}` ({columns}) VALUES {tuples}"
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
        _update(batch, field_names)


def _update(rows: Sequence[M], field_names: Sequence[str]) -> None:
    statement, meta = _Statement(rows), rows[0]._meta
    ids = [f"{row.pk:d}" for row in rows]
    fields: list[Any] = [meta.get_field(name) for name in field_names]
    settings = ", ".join(f"`{f.column}` = {_by_id(ids, statement.values(f))}" for f in fields)
    if (half := len(rows) // 2) and statement.text_size > TEXT_A_STATEMENT:
        _update(rows[:half], field_names)
        _update(rows[half:], field_names)
        return
    statement.execute(f"UPDATE `{meta.db_table}` SET {settings} WHERE id IN ({', '.join(ids)})")


def _by_id(ids: list[str], values: list[str]) -> str:
    if values.count(values[0]) == len(values):
        return values[0]
    cases = " ".join(f"WHEN {pk} THEN {value}" for pk, value in zip(ids, values, strict=True))
    return f"CASE id {cases} END"


class _Statement:
    """Whole numbers and instants are written out. All else is a parameter, given once."""

    def __init__(self, rows: Sequence[models.Model]) -> None:
        self.text_size = 0
        self._connection = connections[DEFAULT_DB_ALIAS]
        self._rows = rows
        self._parameters: dict[str, Any] = {}

    def values(self, field: Any) -> list[str]:
        """The SQL for each row's value. Most columns hold one value throughout."""
        given = list(map(attrgetter(field.attname), self._rows))
        first = given[0]
        # Mappings may be equal and still be stored differently, as {"n": 1} and {"n": True} are.
        if given.count(first) == len(given) and not (first and isinstance(first, dict | list)):
            return [self._sql_for(field, first, len(given))] * len(given)
        return [self._sql_for(field, value, 1) for value in given]

    def _sql_for(self, field: Any, value: object, times: int) -> str:
        if value is None and field.null:
            return "NULL"
        if type(value) is int and isinstance(field, models.IntegerField | models.ForeignKey):
            return str(value)
        if isinstance(value, datetime) and value.tzinfo:
            return f"'{value.astimezone(UTC).replace(tzinfo=None)}'"
        name = f"p{len(self._parameters)}"
        self._parameters[name] = stored = field.get_db_prep_save(value, self._connection)
        self.text_size += times * len(stored) if isinstance(stored, str) else 0
        return f"%({name})s"

    def execute(self, sql: str) -> None:
        with self._connection.cursor() as cursor:
            cursor.execute(sql, self._parameters or None)

    def execute_for_ids(self, insert: str) -> Sequence[int]:
        with self._connection.cursor() as cursor:
            if self._connection.features.can_return_rows_from_bulk_insert:
                cursor.execute(f"{insert} RETURNING id", self._parameters or None)
                return sorted(pk for (pk,) in cursor.fetchall())
            # MySQL numbers the rows of one INSERT ... VALUES without gaps, in every lock mode.
            cursor.execute(insert, self._parameters or None)
            cursor.execute("SELECT LAST_INSERT_ID(), @@auto_increment_increment")
            first, step = cursor.fetchone()
            return range(first, first + step * len(self._rows), step)
