"""Any model's table, read and written in the same form on every database."""

import base64
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any

from django.apps.registry import Apps
from django.db import connection, transaction
from django.db.models import Model

from tickwork.core.maintenance.backup.archive import Heading, Row

Conversions = dict[str, Callable[[Any], Any]]

# The drivers agree on numbers and text, and take these forms back as they are, but for bytes.
TO_FILE: Conversions = {
    "BinaryField": lambda data: base64.b64encode(data).decode(),
    "BooleanField": bool,
    "DateTimeField": str,
    "UUIDField": lambda value: str(value).replace("-", ""),
}
_FROM_FILE: Conversions = {"BinaryField": base64.b64decode}


def of(apps: Apps) -> dict[str, "Table"]:
    models = apps.get_models(include_auto_created=True)
    found = [Table(model) for model in models if model._meta.managed and not model._meta.proxy]
    return {table.name: table for table in sorted(found, key=lambda table: table.name)}


class Table:
    def __init__(self, model: type[Model]) -> None:
        self.name = model._meta.db_table
        fields = model._meta.local_concrete_fields
        self.kinds = {str(field.column): field.get_internal_type() for field in fields}
        self._key = str(model._meta.pk.column)
        self._quoted = connection.ops.quote_name(self.name)

    @property
    def has_wide_ids(self) -> bool:
        return self.kinds[self._key] == "BigAutoField"

    def heading(self) -> Heading:
        return Heading(table=self.name, columns=list(self.kinds), last_id=self._last_id())

    def rows(self, ids: Sequence[int] | None = None) -> Iterator[Row]:
        columns = list(self.kinds)
        convert = self._converter(columns, TO_FILE)
        source = self._quoted if ids is None else self._only(ids)
        query = f"SELECT {_listed(columns)} FROM {source} ORDER BY {_listed([self._key])}"
        with connection.wrap_database_errors, closing(_streaming_cursor()) as cursor:
            cursor.execute(query)
            for row in cursor:
                yield convert(list(row))

    def empty(self) -> None:
        with connection.cursor() as cursor:
            cursor.execute(f"DELETE FROM {self._quoted}")

    def delete(self, ids: Sequence[int]) -> None:
        with connection.cursor() as cursor:
            cursor.execute(f"DELETE FROM {self._only(ids)}")

    def _only(self, ids: Sequence[int]) -> str:
        listed = ",".join(f"{pk:d}" for pk in ids)
        return f"{self._quoted} WHERE {_listed([self._key])} IN ({listed})"

    def insert(self, columns: Sequence[str], rows: list[Row]) -> None:
        values = list(map(self._converter(columns, _FROM_FILE), rows))
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.executemany(self._insertion(columns), values)

    def insert_each(self, columns: Sequence[str], rows: list[Row]) -> list[int]:
        """Slower, but it returns the id that each row was given."""
        statement, ids = self._insertion(columns), []
        with transaction.atomic(), connection.cursor() as cursor:
            for row in map(self._converter(columns, _FROM_FILE), rows):
                cursor.execute(statement, row)
                ids.append(cursor.lastrowid)
        return ids

    def _insertion(self, columns: Sequence[str]) -> str:
        binary = "_binary %s" if connection.vendor == "mysql" else "%s"
        places = ",".join(binary if self.kinds[name] == "BinaryField" else "%s" for name in columns)
        return f"INSERT INTO {self._quoted} ({_listed(columns)}) VALUES ({places})"

    def give_ids_after(self, last_id: int) -> None:
        if not self.kinds[self._key].endswith("AutoField"):
            return
        with connection.cursor() as cursor:
            if connection.vendor == "mysql":
                cursor.execute(f"ALTER TABLE {self._quoted} AUTO_INCREMENT = {last_id + 1:d}")
            else:
                cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [self.name])
                cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [self.name, last_id])

    def _last_id(self) -> int:
        query = "SELECT seq FROM sqlite_sequence WHERE name = %s"
        if connection.vendor == "mysql":
            query = (
                "SELECT auto_increment - 1 FROM information_schema.tables "
                "WHERE table_schema = DATABASE() AND table_name = %s"
            )
        with connection.cursor() as cursor:
            # MySQL, unlike MariaDB, would answer with a figure up to a day old.
            if connection.vendor == "mysql" and connection.display_name == "MySQL":
                cursor.execute("SET information_schema_stats_expiry = 0")
            cursor.execute(query, [self.name])
            found = cursor.fetchone()
        return int(found[0] or 0) if found else 0

    def _converter(self, columns: Sequence[str], conversions: Conversions) -> Callable[[Row], Row]:
        kinds = enumerate(self.kinds[name] for name in columns)
        steps = [(place, conversions[kind]) for place, kind in kinds if kind in conversions]

        def convert(row: Row) -> Row:
            for place, conversion in steps:
                if row[place] is not None:
                    row[place] = conversion(row[place])
            return row

        return convert


def _listed(columns: Sequence[str]) -> str:
    return ",".join(map(connection.ops.quote_name, columns))


def _streaming_cursor() -> Any:
    """Django's cursor for MySQL would fetch the whole table first."""
    if connection.vendor != "mysql":
        return connection.connection.cursor()
    return connection.connection.cursor(connection.Database.cursors.SSCursor)  # type: ignore[attr-defined]
