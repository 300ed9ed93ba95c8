"""The files that the recipes show, taken from their pages, applied and run."""

import gzip
import json
import re
import tempfile
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support import plain_http
from tests.support.up import Up
from tests.support.waiting import wait_until
from tests.trigger.agent.support import Machine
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


def test_the_export_repeats_only_the_customer_that_failed(up, folder, tmp_path):
    save(tmp_path / "exports.yaml", "fan-out.md", "yaml", [("/tmp/shop", str(folder))])
    (folder / "orders.csv").write_text("ada,1\nbob,2\nada,3\ncy,4\n")
    (addresses := folder / "addresses").mkdir()
    (addresses / "ada").write_text("London\n")
    (addresses / "cy").write_text("Rome\n")
    apply(up, tmp_path / "exports.yaml")

    failed = json.loads(up.command("run", "exports", "--wait", "--json").stdout)

    steps = up.api("GET", f"/projects/default/runs?parent={failed['id']}").json()["items"]
    each = next(step["id"] for step in steps if step["step"] == "each")
    assert "2 succeeded, 1 failed" in up.command("runs", "show", str(each)).stdout
    assert f"{each}/1 (bob)" in up.command("runs", "--parent", str(each)).stdout

    (addresses / "ada").rename(addresses / "bob")  # So that a repeat of that item would fail.
    rerun = up.command("rerun", str(failed["id"]), "--wait")

    assert rerun.returncode == 0, rerun.stderr
    report = ['Orders: ["2","1","1"]', "London", "London", "Rome"]
    assert "".join(f"[report] {line}\n" for line in report) in rerun.stdout


def test_the_restart_halts_at_a_failure_and_a_rerun_goes_on(up, folder, tmp_path):
    names = ["web-1", "web-2", "web-3", "web-4"]
    # Only once the second has started, which would else be left untouched too.
    first_fails = "test $TICKWORK_NODE = web-1 && grep -q web-2 restarted && exit 1"
    edits = [
        ("    user: root\n", ""),
        ("systemctl restart shop", f"cd {folder}; echo $TICKWORK_NODE >> restarted"),
        ("curl --fail", f"until test -e mended; do {first_fails}; sleep 0.1; done #"),
    ]
    save(tmp_path / "restart.yaml", "rolling-restart.md", "yaml", edits)
    apply(up, tmp_path / "restart.yaml")
    token = up.api("POST", "/join-tokens", json={"groups": ["web"], "uses": 4}).json()["token"]
    program = plain_http.request("GET", f"{up.url}/agent.pyz").content

    def run_of(run_id):
        return up.api("GET", f"/runs/{run_id}").json()

    with ExitStack() as machines:
        for name in names:
            machine = machines.enter_context(Machine(program))
            machine.start(f"--url={up.url}", "--join-token", token, f"--name={name}")
        run_id = up.api("POST", "/projects/default/tasks/restart-web/runs").json()["id"]
        untouched = f"/projects/default/runs?parent={run_id}&state=skipped"
        wait_until(lambda: up.api("GET", untouched).json()["items"], "the restart to halt")
        (folder / "mended").touch()
        wait_until(lambda: run_of(run_id)["state"] == "failed", "the restart to fail")

        assert run_of(run_id)["reason"] == "1 node did not succeed: web-1; 2 nodes left untouched"
        rerun = up.command("rerun", str(run_id), "--wait")

    assert rerun.returncode == 0, rerun.stderr
    assert sorted((folder / "restarted").read_text().split()) == ["web-1", *names]


def steps_of(up, run_id):
    steps = up.api("GET", f"/projects/default/runs?parent={run_id}").json()["items"]
    return {step["step"]: step for step in steps}


def test_the_books_are_closed_only_at_the_months_end(up, tmp_path):
    edits = [("cron:", "paused: true\n    cron:")]
    save(tmp_path / "books.yaml", "month-end.md", "yaml", edits)
    apply(up, tmp_path / "books.yaml")
    days = {"start": "2024-02-28T00:00", "end": "2024-03-01T00:00"}

    runs = up.api("POST", "/projects/default/tasks/books/backfill", json=days).json()["runs"]

    for run_id in runs:
        wait_until(lambda pk=run_id: "report" in steps_of(up, pk), "its steps")
        up.await_output(steps_of(up, run_id)["report"]["id"], "Reporting")
    ordinary, last = (steps_of(up, run_id) for run_id in runs)
    assert {name for name, step in ordinary.items() if step["attempts"]} == {
        "day",
        "update",
        "report",
    }
    assert {name for name, step in last.items() if step["cause"] == "condition"} == {"update"}
    assert ordinary["close"]["reason"] in (GUIDES / "month-end.md").read_text()


def test_the_release_waits_for_a_person(up, tmp_path):
    save(tmp_path / "release.yaml", "approvals.md", "yaml")
    apply(up, tmp_path / "release.yaml")
    run_id = up.api("POST", "/projects/default/tasks/release/runs").json()["id"]
    wait_until(lambda: steps_of(up, run_id).get("ask", {}).get("approval"), "the question")
    ask = steps_of(up, run_id)["ask"]
    assert ask["approval"]["message"] == "Ship version 2.4.1?"
    assert f"step ask (run {ask['id']}) waits for approval" in up.command("why", "release").stdout

    approved = up.command("approve", str(ask["id"]), "--comment", "Looks good")

    assert approved.returncode == 0, approved.stderr
    up.await_output(steps_of(up, run_id)["ship"]["id"], "Shipping 2.4.1")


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
