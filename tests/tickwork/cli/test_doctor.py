import json
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest

from tests.support.cluster import tickwork
from tests.support.domain import PaperNode, define
from tests.support.up import plain_env
from tickwork.core.cluster import services
from tickwork.core.db.clock import database_now
from tickwork.core.maintenance import diagnostics
from tickwork.core.models import Role
from tickwork.core.planning import hold


@pytest.fixture
def examine(project, monkeypatch):
    """The findings of one check, at a time that stands still."""
    now = database_now()
    monkeypatch.setattr(diagnostics, "_set_deadline", lambda: None)  # It would outlast the test.
    monkeypatch.setattr(diagnostics, "database_now", lambda: now)

    def findings(check):
        found = [each for each in diagnostics.examine() if each.check == check]
        assert all(each.remedy for each in found if each.status in ("warning", "failed"))
        return [f"{each.status}: {each.message}" for each in found]

    findings.now = now
    return findings


def doctor(folder, **settings):
    env = plain_env(folder, **settings, PYTHONPATH=str(Path(diagnostics.__file__).parents[2]))
    result = subprocess.run(tickwork("doctor", "--json"), env=env, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    return {each["check"]: each for each in json.loads(result.stdout)}


def test_each_role_that_is_missing_is_named(examine):
    assert [line.split()[2] for line in examine("roles")] == ["trigger", "monitor", "web"]

    PaperNode(now=examine.now)
    for role in Role:
        services.beat(role, "here", examine.now)
    assert examine("roles") == ["ok: Live: 1 trigger, 1 monitor, 1 web."]
    assert examine("migrations") == ["ok: The tables are up to date."]

    PaperNode("gone", now=examine.now - timedelta(hours=1))
    hold.hold(by="ana")
    assert examine("roles")[1:] == [
        "warning: Node gone has been silent for 1h.",
        "warning: Nothing starts: ana has put every node on hold.",
    ]


def test_a_group_with_no_node_fails_unless_its_tasks_are_paused(examine):
    PaperNode(now=examine.now)
    define("fine")
    assert examine("groups")[0].startswith("ok")

    define("train", group="gpu")
    define("later", group="new", paused=True)

    assert examine("groups") == [
        "failed: train cannot run: no live node in group gpu.",
        "warning: later cannot run: no live node in group new.",
    ]


def test_a_setting_of_another_shard_is_found(examine, settings):
    assert examine("shard") == ["ok: This installation is shard 0."]
    settings.TICKWORK_SHARD = 2
    assert examine("shard") == ["failed: TICKWORK_SHARD is 2, but this database is shard 0."]


def test_a_clock_that_is_off_is_found(examine, monkeypatch):
    monkeypatch.setattr(diagnostics, "database_now", database_now)
    assert "agrees" in examine("clocks")[0]

    monkeypatch.setattr(diagnostics, "database_now", lambda: database_now() - timedelta(hours=1))
    assert "ahead of the database's" in examine("clocks")[0]

    PaperNode()
    assert "has gone back" in examine("clocks")[0]


def test_redis_must_answer_and_be_the_one_that_the_nodes_use(examine, redis_server):
    assert examine("redis")[0].startswith("ok: Redis ")

    PaperNode(now=examine.now)
    assert examine("redis") == ["warning: This Redis is not used by 1 node, such as node-1."]

    redis_server.stop()
    assert examine("redis")[0].startswith("failed: Redis does not answer")


@pytest.mark.mysql
def test_a_read_only_database_fails(examine, database_server):
    assert examine("database")[0].startswith("ok")
    database_server.execute("SET GLOBAL read_only = 1")
    try:
        assert examine("database")[0].endswith("is read-only.")
    finally:
        database_server.execute("SET GLOBAL read_only = 0")


def test_a_database_that_is_missing_empty_or_damaged_is_explained(tmp_path):
    file = tmp_path / "home" / "tickwork.sqlite3"
    assert "tickwork up" in doctor(tmp_path)["database"]["remedy"]
    assert not file.exists()

    file.touch()
    assert doctor(tmp_path)["migrations"]["remedy"] == "Run: tickwork migrate"

    file.write_text("not a database" * 100)
    found = doctor(tmp_path)
    assert [found[check]["status"] for check in ("database", "roles")] == ["failed", "skipped"]


def test_nobody_is_told_to_start_the_up_that_is_running(examine):
    found = [each for each in diagnostics.examine(is_up_running=True) if each.check == "roles"]
    assert {each.remedy for each in found} == {diagnostics.UP_IS_RUNNING}
