"""Django's engine for SQLite, with migrations that keep the counters of ids."""

from typing import Any

from django.db.backends.sqlite3 import base, schema
from django.db.models import Model


class SchemaEditor(schema.DatabaseSchemaEditor):
    def _remake_table(self, model: type[Model], *args: Any, **options: Any) -> None:
        """A rebuilt table would go on from its highest row, and give out used ids again."""
        table = model._meta.db_table
        with self.connection.cursor() as cursor:
            cursor.execute("SELECT name, seq FROM sqlite_sequence WHERE name = %s", [table])
            counter = cursor.fetchone()
            super()._remake_table(model, *args, **options)  # type: ignore[misc]
            if counter:
                cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
                cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", counter)


class DatabaseWrapper(base.DatabaseWrapper):
    SchemaEditorClass = SchemaEditor
