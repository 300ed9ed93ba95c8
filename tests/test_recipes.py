"""The files that the recipes show, taken from their pages, applied and run."""

import gzip
import json
import re
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.up import Up
from tests.trigger.routines.servers import PostgresServer

GUIDES = Path(__file__).parent.parent / "docs" / "guides"


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    with Up(tmp_path_factory.mktemp("up")) as up:
        up.await_admin_link()
        yield up


@pytest.fixture
def folder():
    """Under root, tasks have another user, who cannot enter `tmp_path`."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o777)
        yield Path(name)


def save(path, page, language, edits=()):
    text = re.search(f"```{language}\n(.*?)```", (GUIDES / page).read_text(), re.DOTALL)[1]
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)


def apply(up, path):
    applied = up.command("apply", path)
    assert applied.returncode == 0, applied.stderr


def test_the_backup_keeps_a_whole_dump_and_no_broken_one(up, folder, tmp_path):
    with PostgresServer() as server:
        url = urlsplit(server.url)
        edits = [
            ("PGPORT: 5432", f"PGPORT: {url.port}"),
            ("PGUSER: shop", f"PGUSER: {url.username}"),
            ("PGDATABASE: shop", "PGDATABASE: postgres"),
            ("/srv/backups", str(folder)),
            ("retries: 2", "retries: 0"),
            # A due time during the test would make a run of its own.
            ("cron:", "paused: true\n    cron:"),
        ]
        save(tmp_path / "backup.sh", "database-backup.md", "bash")
        save(tmp_path / "backup.yaml", "database-backup.md", "yaml", edits)
        secret = "/projects/default/secrets/PGPASSWORD"
        up.api("PUT", secret, json={"value": "a wrong password"})
        apply(up, tmp_path / "backup.yaml")

        refused = up.command("run", "shop-backup", "--wait")

        assert refused.returncode == 1
        assert "password authentication failed" in refused.stdout + refused.stderr
        assert list(folder.iterdir()) == []

        up.api("PUT", secret, json={"value": url.password})
        done = up.command("run", "shop-backup", "--wait")

    assert done.returncode == 0, done.stderr
    [dump] = folder.iterdir()
    assert f"Output file: {dump}" in done.stderr
    assert b"PostgreSQL database dump complete" in gzip.decompress(dump.read_bytes())


def test_the_pipeline_goes_on_from_its_failed_step(up, folder, tmp_path):
    edits = [("/tmp/shop", str(folder)), ("cron:", "paused: true\n    cron:")]
    save(tmp_path / "nightly.yaml", "nightly-pipeline.md", "yaml", edits)
    (folder / "orders.csv").write_text("row\n" * 120)
    apply(up, tmp_path / "nightly.yaml")

    failed = json.loads(up.command("run", "nightly", "--wait", "--json").stdout)

    steps = up.api("GET", f"/projects/default/runs?parent={failed['id']}").json()["items"]
    assert {step["step"]: step["state"] for step in steps} == {
        "orders": "succeeded",
        "refunds": "failed",
        "report": "skipped",
        "tidy": "succeeded",
    }

    (folder / "orders.csv").unlink()  # So that a repeat of that step would fail.
    (folder / "refunds.csv").write_text("row\n" * 3)
    rerun = up.command("rerun", str(failed["id"]), "--wait")

    assert rerun.returncode == 0, rerun.stderr
    assert "[report] 120 orders, 3 refunds\n" in rerun.stdout
