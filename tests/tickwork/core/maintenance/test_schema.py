"""Each test of a new database runs real commands, since a process has one database."""

import os
import subprocess
import sys
from collections import Counter

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import connection

from tests.support.databases import installation, new_url
from tests.support.servers import DatabaseServer
from tickwork.core.maintenance import schema
from tickwork.core.maintenance.backup import history

TICKWORK = [sys.executable, "-m", "tickwork.cli"]
USE_EVERY_KIND_OF_TEXT = r"""
import io, django
django.setup()
from tests.support.domain import PaperNode, define, fresh, request_run
from tickwork.core.definitions import scripts
from tickwork.core.store import blobs
from tickwork.core.logs import logs

task = define("job", command="echo 🕰 日本")
define("JOB")
assert fresh(task).spec.command == "echo 🕰 日本"

content = b"\0'\\\xff" * 100_000  # Escaping nearly doubles it.
version, _ = scripts.upload(task.project, "a", io.BytesIO(content), by="🕰", now=task.created_at)
assert b"".join(blobs.read(version.blob_id)) == content

request_run(task)
[attempt] = PaperNode().claim()
line = "🕰\0'" * 500
shared = dict(token=attempt.token, at=task.created_at, stream="stdout", thread="", text=line)
logs.ship([logs.Piece(seq=n, **shared) for n in range(1, 101)], logs.cursor_of("journal"))
assert "".join(logs.pages(attempt.pk)) == line * 100
"""


def check_migrating_together_then_using(env, root):
    assert subprocess.run([*TICKWORK, "token", "create", "a", "--superuser"], env=env).returncode
    migrations = [subprocess.Popen([*TICKWORK, "migrate"], env=env) for _ in range(3)]
    assert [migration.wait() for migration in migrations] == [0, 0, 0]
    subprocess.run([sys.executable, "-c", USE_EVERY_KIND_OF_TEXT], env=env, cwd=root, check=True)


def test_the_migrations_match_the_models(project):
    call_command("makemigrations", check=True, dry_run=True)


def describe_tables():
    """Without the order of columns, and the names that a database gives to its own keys."""
    look = connection.introspection
    named = {
        part.name
        for model in apps.get_models()
        for part in (*model._meta.indexes, *model._meta.constraints)
    }
    found = Counter()
    with connection.cursor() as cursor:
        for table in look.table_names(cursor):
            for column in look.get_table_description(cursor, table):
                # MySQL's driver takes the display size from the table's first row.
                found[f"{table} {column._replace(display_size=None)}"] += 1
            for name, facts in look.get_constraints(cursor, table).items():
                found[f"{table} {name in named and name} {sorted(facts.items())}"] += 1
    return found


def test_a_new_database_has_the_tables_that_the_migrations_make(project, database_server, tmp_path):
    new, applied = describe_tables(), history.applied()
    with installation(tmp_path, new_url(database_server)):
        call_command("migrate", verbosity=0, skip_checks=True)
        migrated = describe_tables()
        assert history.applied() == applied
    # On MySQL, Django leaves behind the default with which it added this column of allauth's.
    harmless = "socialaccount_socialapp FieldInfo(name='settings'"
    assert not [each for each in (new - migrated) + (migrated - new) if harmless not in each]


def test_migrating_again_keeps_the_defaults(project):
    schema.migrate()
    schema.require_ready()
    assert type(project).objects.get() == project


def test_several_processes_may_migrate_one_sqlite_file_at_once(tmp_path, pytestconfig):
    env = {**os.environ, "TICKWORK_HOME": str(tmp_path), "TICKWORK_DATABASE_URL": ""}
    check_migrating_together_then_using(env, pytestconfig.rootpath)


@pytest.mark.mysql
def test_a_latin_1_server_with_small_packets_is_migrated_at_once_and_holds_anything(
    tmp_path, pytestconfig
):
    options = ["--character-set-server=latin1", "--max-allowed-packet=65536"]
    with DatabaseServer(pytestconfig.getoption("database"), tmp_path, options) as server:
        server.execute("CREATE DATABASE old")
        env = {**os.environ, "TICKWORK_DATABASE_URL": server.url + "old"}
        check_migrating_together_then_using(env, pytestconfig.rootpath)
