"""Creating and upgrading the tables."""

from collections.abc import Collection

from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model

from tickwork.common.errors import TickworkError
from tickwork.common.names import DEFAULT
from tickwork.core.cluster import shards
from tickwork.core.db.exclusive import one_at_a_time
from tickwork.core.maintenance.altering import giving_way
from tickwork.core.models import NodeGroup, Project, Schema, Shard
from tickwork.core.projects import trust
from tickwork.core.sql import compatibility

MIGRATION_WAIT = 3600
UNFINISHED_RESTORE = "tickwork_unfinished_restore"  # A table that is there until a restore ends.


def migrate(*, as_part_of_restore: bool = False) -> None:
    if not as_part_of_restore:
        _refuse_unfinished_restore()
    busy = "Another migration of this database has been running for an hour."
    with one_at_a_time("migrate", wait=MIGRATION_WAIT, refusal=busy):
        if not MigrationRecorder(connection).applied_migrations():
            create_tables(MigrationLoader(None).graph.nodes)
        with giving_way():
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)


def create_tables(migrations: Collection[tuple[str, str]]) -> None:
    """Give a new database the tables that these migrations lead to, and record them as applied.

    Applying them takes ten times as long, as Django builds all models again for each operation.
    """
    prefer_utf8mb4()
    models = MigrationLoader(None).project_state(list(migrations)).apps.get_models()
    recorder = MigrationRecorder(connection)
    recorder.ensure_schema()
    # With the checks on, MySQL would copy a table for each foreign key that it gains.
    with connection.constraint_checks_disabled(), connection.schema_editor() as editor:
        for model in models:
            if model._meta.can_migrate(connection):
                editor.create_model(model)
        while editor.deferred_sql:  # Indexes and foreign keys must be there before the record is.
            editor.execute(editor.deferred_sql.pop(0), None)
        recorder.migration_qs.bulk_create(
            recorder.Migration(app=app, name=name) for app, name in sorted(migrations)
        )


def require_ready() -> None:
    _refuse_unfinished_restore()
    executor = MigrationExecutor(connection)
    if _exists(Schema) and (mismatch := compatibility.mismatch()):
        raise TickworkError(mismatch)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        raise TickworkError("The database's tables are missing or old. Run: tickwork migrate")
    if wrong_shard := shards.mismatch():
        raise TickworkError(wrong_shard)


def _refuse_unfinished_restore() -> None:
    if UNFINISHED_RESTORE in connection.introspection.table_names():
        afresh = "a new database" if connection.vendor == "mysql" else "a new TICKWORK_HOME"
        raise TickworkError(
            "A restore is at work in this database, or was killed and left it incomplete. "
            f"Wait for it to end, or run `tickwork restore` again, into {afresh}."
        )


def _exists(model: type[Model]) -> bool:
    return model._meta.db_table in connection.introspection.table_names()


def prefer_utf8mb4(**_signal: object) -> None:
    """New tables take the database's character set, and many servers default to Latin-1."""
    if connection.vendor == "mysql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT @@character_set_database")
            if cursor.fetchone()[0] != "utf8mb4":
                cursor.execute("ALTER DATABASE CHARACTER SET utf8mb4")


def create_defaults(**_signal: object) -> None:
    if _exists(Schema):
        if Schema.objects.filter(version=1).exists():
            trust.mark_old_work()
        compatibility.record()
    if _exists(Shard):
        shards.apply_setting()
        Project.objects.get_or_create(name=DEFAULT)
        NodeGroup.objects.get_or_create(name=DEFAULT)
