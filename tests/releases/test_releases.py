"""Today's code opens what every release has left behind, and takes nothing from its users."""

import gzip
import json
import re
import sqlite3
from contextlib import closing
from itertools import filterfalse

import pytest
from django.apps import apps
from django.db import connection

from tests.releases import breaks, support, surface
from tests.releases.support import CURRENT, RELEASES, STALE, key_of, load
from tests.support.bundles import content_of
from tests.support.databases import every_row, installation, new_url
from tickwork.core.definitions import bundles, secrets
from tickwork.core.logs import logs
from tickwork.core.maintenance import schema
from tickwork.core.maintenance.backup import keys, restoring, tables
from tickwork.core.models import Agent, Approval, Attempt, Definition, Project, Run, StartEvent
from tickwork.core.store import artifacts, content
from trigger.runner.journal import JournalReader, Output, Position
from webui.api.run_details import detailed_run

every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def advice(release):
    return STALE if release == CURRENT else f"This breaks users of {release.name}."


def headings(release):
    lines = gzip.decompress((release / "backup.jsonl.gz").read_bytes()).splitlines()
    return [json.loads(line) for line in lines[1:-1] if line.startswith(b"{")]


def assert_whole(release):
    rows = every_row()
    assert {each["table"] for each in headings(release)} <= set(rows)
    assert all(definition.spec for definition in Definition.objects.all())
    assert Definition.objects.filter(by_superuser=True).exists()
    assert secrets.reveal(Project.named("default").pk, ["LICENCE"]) == {"LICENCE": support.SECRET}
    uses, unreadable = keys.in_use()
    assert (sum(use.values for use in uses), unreadable) == (support.encrypted_in(release), 0)
    assert "Grüße 🕰, ***\n" in "".join(logs.pages(Attempt.objects.get(run__step="first").pk))
    ran = [detailed_run(attempt.run_id, None).ran for attempt in Attempt.objects.all()]
    assert all(each.kind for each in ran)
    if release.name == "1.0.0":
        assert not any(each.user for each in ran)
    else:
        assert_later_kinds_are_whole()


def assert_later_kinds_are_whole():
    project = Project.named("default")
    assert content_of(bundles.find(project, "etl")) == support.BUNDLE
    export, load, etl = (Run.objects.get(task__name=name) for name in ("export", "load", "etl"))
    assert {export.state, load.state, etl.state} == {"succeeded"}
    assert b"".join(content.read(artifacts.find(export, "rows.csv").blob_id)) == b"eu,1.10\n"
    body = StartEvent.objects.get(run=export).body_id
    assert b"".join(content.read(body)) == support.WEBHOOK_BODY
    assert load.attempts.get().image_digest.startswith("sha256:")
    assert etl.attempts.get().node == Agent.objects.get().node
    assert Approval.pending().get().message == "Ship 2.4.1?"
    assert project.variable_values == {"REGION": "eu"}


def test_a_final_version_has_fresh_fixtures_and_no_other_has_any():
    assert (CURRENT in RELEASES) != support.IS_IN_DEVELOPMENT, STALE
    if support.IS_IN_DEVELOPMENT:
        return
    theirs = {each["table"]: set(each["columns"]) for each in headings(CURRENT)}
    assert theirs == {name: set(table.kinds) for name, table in tables.of(apps).items()}, STALE
    assert not list(breaks.in_surface(surface.describe(), load(CURRENT, "surface.json"))), STALE
    assert not list(breaks.in_api(surface.openapi(), load(CURRENT, "openapi.json"))), STALE


@every_release
def test_its_database_migrates_and_its_yaml_changes_nothing(release, tmp_path, django_db_blocker):
    with closing(sqlite3.connect(tmp_path / "tickwork.sqlite3")) as database:
        database.executescript((release / "database.sql").read_text(encoding="utf-8"))
    with django_db_blocker.unblock(), installation(tmp_path, key=key_of(release)):
        schema.migrate()
        connection.check_constraints()
        assert_whole(release)
        assert release != CURRENT or not support.empty_tables()
        versions = Definition.objects.count()
        support.apply_file(release / "tasks.yaml")
        assert Definition.objects.count() == versions, advice(release)


@every_release
def test_its_backup_restores(release, tmp_path, database_server, django_db_blocker):
    with django_db_blocker.unblock(), installation(tmp_path, new_url(database_server)):
        restoring.restore(release / "backup.jsonl.gz", by="ana", old_keys=[key_of(release)])
        schema.require_ready()
        assert_whole(release)


# For people who read the file, or on the clock of an earlier boot.
NOT_READ_AS_WRITTEN = ("time", "format", "boot", "kind", "run", "attempt", "task")
NOT_READ_AS_WRITTEN += ("at", "started_at", "ended_at")


@every_release
def test_its_journal_is_read(release):
    files = sorted((release / "node" / "journal").glob("*.jsonl"))
    lines = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]

    entries, _ = JournalReader(release / "node").read(Position(0, 0), 10**9)

    for line, entry in zip(lines, entries, strict=True):
        kept = {name: value for name, value in line.items() if name not in NOT_READ_AS_WRITTEN}
        assert kept.items() <= vars(entry).items(), advice(release)
    assert "Grüße 🕰, ***\n" in [each.text for each in entries if isinstance(each, Output)]


# In the changelog. An answer has the new form only for a task that was saved with it.
ANNOUNCED = re.compile(r".*: 20[01] application/json: .*broadcast has another type")


@every_release
def test_nothing_public_is_removed_or_narrowed(release):
    found = [
        *breaks.in_surface(load(release, "surface.json"), surface.describe()),
        *breaks.in_api(load(release, "openapi.json"), surface.openapi()),
    ]
    assert not list(filterfalse(ANNOUNCED.fullmatch, found)), advice(release)
