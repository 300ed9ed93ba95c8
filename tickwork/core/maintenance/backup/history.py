"""Which migrations a backup's tables are of, and a database whose migrations are not yet public."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.apps.registry import Apps
from django.db import connection, models
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from tickwork.common import release
from tickwork.core.maintenance import schema

Names = Collection[tuple[str, str]]


def is_newer(version: str) -> bool:
    def numbers(text: str) -> list[int]:
        return [int(number) for number in re.findall(r"[0-9]{1,9}", text)[:3]]

    return numbers(version) > numbers(release.version())


def applied() -> list[tuple[str, str]]:
    return sorted(MigrationRecorder(connection).applied_migrations())


def are_known(names: Names) -> bool:
    return set(names) <= set(MigrationLoader(None).graph.nodes)


def models_after(names: Names) -> Apps:
    return MigrationLoader(None).project_state(list(names)).apps


class _Record(models.Model):
    """Django's record of a migration, in another table."""

    id = models.BigAutoField(primary_key=True)
    app = models.CharField(max_length=255)
    name = models.CharField(max_length=255)
    applied = models.DateTimeField(auto_now_add=True)

    class Meta:
        apps = Apps()
        app_label = "migrations"
        db_table = schema.UNFINISHED_RESTORE


@contextmanager
def all_or_nothing() -> Iterator[None]:
    """Build in an empty database, which counts as migrated only once the block has ended well.

    MySQL cannot roll a new table back. So migrations are recorded aside, and one rename publishes
    them: whenever this process is killed, no role starts on what it leaves, and `migrate` refuses.
    """
    usual = MigrationRecorder.Migration
    with connection.schema_editor() as editor:
        editor.create_model(_Record)  # Of two restores at once, one fails here.
    MigrationRecorder._migration_class = _Record  # type: ignore[attr-defined]
    try:
        yield
        with connection.schema_editor() as editor:
            editor.alter_db_table(_Record, schema.UNFINISHED_RESTORE, usual._meta.db_table)
    except BaseException:
        _drop_everything()
        raise
    finally:
        MigrationRecorder._migration_class = usual  # type: ignore[attr-defined]


def _drop_everything() -> None:
    connection.close()  # It may have been interrupted in the middle of a statement.
    with connection.cursor() as cursor, connection.constraint_checks_disabled():
        for name in sorted(
            connection.introspection.table_names(), key=schema.UNFINISHED_RESTORE.__eq__
        ):
            cursor.execute(f"DROP TABLE {connection.ops.quote_name(name)}")
