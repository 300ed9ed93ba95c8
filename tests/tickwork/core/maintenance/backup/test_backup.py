import gzip
import hashlib
import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.apps import apps
from django.db import connection

from settings import environment
from tests.releases.support import LATEST, SECRET, encrypted_in, key_of
from tests.support.bundles import content_of, put_bundle
from tests.support.cluster import tickwork
from tests.support.databases import every_row, installation, new_url
from tests.support.domain import PaperNode, define, request_run
from tickwork.common.errors import Conflict, Invalid, TickworkError
from tickwork.core.definitions import bundles, secrets
from tickwork.core.maintenance import schema
from tickwork.core.maintenance.backup import keys, restoring, tables, taking
from tickwork.core.models import Attempt, AuditEntry, Node, Project, Run, Service
from tickwork.core.planning import hold

BACKUP = LATEST / "backup.jsonl.gz"
ENCRYPTED = encrypted_in(LATEST)


@pytest.fixture
def empty(tmp_path, database_server, django_db_blocker):
    with django_db_blocker.unblock(), installation(tmp_path / "new", new_url(database_server)):
        yield


def restore(path=BACKUP, **options):
    return restoring.restore(path, by="ana", **{"old_keys": [key_of(LATEST)], **options})


def entries(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def rows_in(path):
    found = {}
    for entry in entries(path)[1:-1]:
        if isinstance(entry, dict):
            columns, rows = entry["columns"], found.setdefault(entry["table"], [])
        else:
            rows.append(dict(zip(columns, entry, strict=True)))
    return found


def rewritten(folder, change):
    """The backup, changed, with a checksum that fits."""
    lines = entries(BACKUP)[:-1]
    change(lines)
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    (folder / "b").write_text(f'{text}{{"sha256":"{hashlib.sha256(text.encode()).hexdigest()}"}}\n')
    return folder / "b"


def test_the_round_trip_keeps_every_row(tmp_path, database_server, django_db_blocker):
    file, last = tmp_path / "backup.gz", None
    with django_db_blocker.unblock():
        with installation(tmp_path / "first"):
            restore()
            put_bundle(Project.named("default"), "etl", {"main.py": "print(1)"})
            last, key = every_row(), environment.secret_key()
            taking.take(file)
        for name, url in (("second", new_url(database_server)), ("third", "")):
            assert file.stat().st_mode & 0o777 == 0o600
            assert key.encode() not in gzip.decompress(file.read_bytes())
            with installation(tmp_path / name, url):
                restore(file, old_keys=[key])
                rows, key = every_row(), environment.secret_key()
                assert secrets.reveal(1, ["LICENCE"]) == {"LICENCE": SECRET}
                etl = bundles.find(Project.named("default"), "etl")
                assert content_of(etl) == {"main.py": b"print(1)"}
                assert [use.values for use in keys.in_use()[0]] == [ENCRYPTED]
                taking.take(file)
                assert AuditEntry.objects.latest("pk").action == "backup.create"
            expected, last = last, {table: list(each) for table, each in rows.items()}
            assert rows["tickwork_auditentry"].pop()["action"] == "backup.restore"
            for row in (row for side in (rows, expected) for each in side.values() for row in each):
                row.pop("ciphertext", None)
            assert rows == expected


def older_and_not_on_hold(lines):
    """As if a later release had added the sessions. Each of these tables has one row."""
    lines[0]["migrations"].remove(["sessions", "0001_initial"])
    names = [isinstance(entry, dict) and entry.get("table") for entry in lines]
    del lines[names.index("tickwork_hold") + 1]
    del lines[names.index("django_session") : names.index("django_session") + 2]


def test_an_older_backup_is_migrated_and_held_with_no_node_and_no_id_used_twice(empty, tmp_path):
    older = rewritten(tmp_path, older_and_not_on_hold)

    restored = restore(older, old_keys=[], may_lose_secrets=True)

    schema.require_ready()
    assert "django_session" in connection.introspection.table_names()
    assert restored.unreadable == ENCRYPTED
    assert hold.current().reason.startswith("restored from a backup of 20")
    assert set(Node.objects.values_list("state", flat=True)) == {"stopped"}
    assert not Service.objects.exists()
    lost = Run.objects.get(task__name="endless")
    assert (restored.crashed, lost.state, lost.cause) == (1, "crashed", "node_lost")
    assert "restored from a backup" in lost.reason
    node, run = PaperNode("new"), request_run(define())
    assert not node.claim()
    hold.release(by="ana")
    node.claim()
    assert min(run.pk, Attempt.objects.get(run=run).pk) > restoring.IDS_SKIPPED
    before = every_row()
    with pytest.raises(Conflict, match="not empty"):
        restore()
    assert every_row() == before


def test_a_backup_under_load_is_of_one_instant_and_holds_nobody_up(project, tmp_path):
    task, node = define(concurrency=None), PaperNode()

    def work():
        with closing(connection):
            request_run(task)
            node.finish(*node.claim())

    work()
    with ThreadPoolExecutor(1) as writer:
        # Between any two tables, a whole run is committed.
        taking.take(tmp_path / "b", lambda *_: writer.submit(work).result(timeout=60))

    rows = rows_in(tmp_path / "b")
    assert len(rows["tickwork_run"]) == len(rows["tickwork_attempt"]) == 1
    assert Run.objects.filter(state="succeeded").count() == len(rows) + 1
    assert set(rows) == set(connection.introspection.table_names()) - {"django_migrations"}


def test_a_bad_file_is_refused_before_anything_is_changed(empty, tmp_path):
    packed = BACKUP.read_bytes()
    text = gzip.decompress(packed)
    damaged = [
        (b"", "not a file as"),
        (b"SQLite format 3\0", "not a file as"),
        (packed[:-1], "cut short"),
        (packed[: len(packed) // 2], "cut short"),
        (packed[:-8] + bytes(8), "damaged"),
        (text[: text.rindex(b'{"sha256":')], "cut short"),
        (gzip.compress(text.replace(b"exit 3", b"exit 4")), "changed"),
        (text + text, "changed"),
    ]
    for data, complaint in damaged:
        (tmp_path / "b").write_bytes(data)
        with pytest.raises(Invalid, match=complaint):
            restore(tmp_path / "b")
    for fields in ({"version": 2}, {"release": "999.0.0"}, {"migrations": [["tickwork", "9999"]]}):
        with pytest.raises(Invalid, match="newer Tickwork"):
            restore(rewritten(tmp_path, lambda lines, fields=fields: lines[0].update(fields)))
    with pytest.raises(Invalid, match="not as its migrations define"):
        restore(rewritten(tmp_path, lambda lines: lines[1]["columns"].pop()))
    with pytest.raises(Conflict, match=f"key to {ENCRYPTED} encrypted values"):
        restore(old_keys=["another"])
    assert connection.introspection.table_names() == []


def test_a_restore_that_fails_leaves_nothing(empty, tmp_path):
    with pytest.raises(Conflict, match="refuses a row of tickwork_"):
        restore(rewritten(tmp_path, lambda lines: lines.append(lines[-1])))

    assert connection.introspection.table_names() == []


def test_what_a_killed_restore_leaves_is_no_installation(empty):
    script = (
        "import os, sys; from tickwork.cli.main import main; from tickwork.cli import django_site\n"
        "with django_site.django_site(): from tickwork.core.audit import audit\n"
        "audit.record = lambda *_, **__: os.kill(os.getpid(), 9)\n"
        "main()"
    )
    command = [tickwork()[0], "-c", script, "restore", str(BACKUP), "--lose-secrets"]
    assert subprocess.run(command).returncode == -signal.SIGKILL

    assert Project.objects.exists()
    for attempt in (schema.require_ready, schema.migrate):
        with pytest.raises(
            TickworkError, match=r"was killed.*`tickwork restore` again, into a new"
        ):
            attempt()
    with pytest.raises(Conflict, match="was killed"):
        restore()


@pytest.mark.mysql
def test_an_empty_database_that_is_in_use_is_refused(empty):
    with closing(connection.copy()) as role, pytest.raises(Conflict, match="is in use"):  # noqa: PT012
        role.ensure_connection()
        restore()


def test_a_backup_replaces_only_a_backup_and_only_when_whole(project, tmp_path):
    file = tmp_path / "b"
    file.write_text("precious")
    with pytest.raises(Invalid, match="is not a backup"):
        taking.take(file)
    file.write_bytes(b"")
    taking.take(file)
    whole = file.read_bytes()

    with pytest.raises(ZeroDivisionError):
        taking.take(file, lambda done, total: 1 / (done - 9))

    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], whole)


def test_every_kind_of_column_and_all_that_is_encrypted_is_provided_for():
    plain = ("CharField", "TextField", "JSONField", "FloatField", "ForeignKey", "OneToOneField")
    known = (*plain, "IntegerField", "AutoField", *tables.TO_FILE)
    kinds = {kind for table in tables.of(apps).values() for kind in table.kinds.values()}
    assert [kind for kind in kinds if not kind.endswith(known)] == []
    assert {model for model in apps.get_models() if hasattr(model, "ciphertext")} == set(keys.KINDS)
