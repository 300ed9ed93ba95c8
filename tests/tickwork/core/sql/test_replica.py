"""With real replication. A run that the replica has not received shows which server answered."""

import signal
from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, connection

from settings import databases
from tests.support.domain import PaperNode, define, request_run
from tests.support.servers import replicating
from tests.webui.api.support import Api, P, ship
from tickwork.cli.server.doctor import _check_replica
from tickwork.core.accounts import tokens
from tickwork.core.cluster import services
from tickwork.core.db.clock import database_now
from tickwork.core.maintenance import diagnostics
from tickwork.core.models import AuditEntry, NodeGroup, Role, Service, Token
from tickwork.core.reports.statistics import rolling
from tickwork.core.sql import replica


@pytest.fixture(scope="module")
def follower(database_server, django_db_setup, django_db_blocker, tmp_path_factory):
    with django_db_blocker.unblock():
        connection.close()
    with replicating(database_server, tmp_path_factory.mktemp("replica")) as server:
        yield server
        with django_db_blocker.unblock():
            connection.close()


class Scene:
    def __init__(self, primary, server):
        self.primary, self.server, self.time = primary, server, 0.0
        self.replica = replica.Replica(databases.replica(), clock=lambda: self.time)
        self.api = Api(tokens.create_for_superuser("reader"))
        self.task, self.node = define(concurrency=None), PaperNode()

    def run(self, text):
        run = request_run(self.task)
        [attempt] = self.node.claim()
        ship(attempt, text)
        self.node.finish(attempt, log_chunks=1)
        rolling.roll_up(database_now())
        return run

    def catch_up(self):
        # Dated ahead, so that no slow machine makes it look old.
        services.beat(Role.MONITOR, "monitor", database_now() + timedelta(hours=1))
        self.server.start().execute("START REPLICA")
        self.server.catch_up(self.primary)
        self.replica.check()

    def listed(self, query="", api=None):
        return [run["id"] for run in (api or self.api).get(f"{P}/runs{query}")["items"]]


@pytest.fixture
def scene(follower, database_server, project, monkeypatch, settings):
    """The replica has the run `old`. Then its SQL thread was stopped, and `new` came."""
    monkeypatch.setenv("TICKWORK_REPLICA_URL", follower.url + "tickwork")
    settings.TICKWORK_REPLICA = databases.replica()
    scene = Scene(database_server, follower)
    monkeypatch.setattr(replica, "_shared", scene.replica)
    scene.old = scene.run("old output\n")
    scene.catch_up()
    follower.execute("STOP REPLICA SQL_THREAD")
    scene.new = scene.run("new output\n")
    scene.both = [scene.new.pk, scene.old.pk]
    return scene


@pytest.mark.mysql
def test_history_search_and_statistics_come_from_the_replica_and_nothing_else(
    scene, client, django_user_model
):
    api, new = scene.api, scene.new
    assert scene.listed() == [scene.old.pk]
    assert [hit["run"] for hit in api.get(f"{P}/logs?text=output")["items"]] == [scene.old.pk]
    assert api.get(f"{P}/statistics")["total"]["runs"]["succeeded"] == 1
    assert api.get(f"{P}/statistics/ranking")["items"][0]["figures"]["runs"]["succeeded"] == 1

    client.force_login(django_user_model.objects.create_superuser("ada"))
    AuditEntry.objects.filter(actor="ada").delete()
    assert len(client.get("/runs").context["rows"]) == 1
    assert len(client.get("/runs/logs?text=output").context["rows"]) == 1
    assert client.get("/statistics").context["total"].runs["succeeded"] == 1
    assert len(client.get("/runs", headers={"HX-Request": "true"}).context["rows"]) == 2

    assert api.get(f"/runs/{new.pk}")["state"] == "succeeded"
    queued = request_run(define("newer"))
    assert scene.listed("?state=queued") == [queued.pk]
    assert api.get(f"{P}/logs?task=newer")["items"] == []
    assert [attempt.run_id for attempt in scene.node.claim()] == [queued.pk]
    Token.objects.all().delete()
    assert api.send("GET", f"{P}/runs").status_code == 401


@pytest.mark.mysql
def test_whoever_has_just_written_reads_from_the_primary(scene):
    waiting = request_run(scene.task)
    writes = {
        "asker": f"{P}/tasks/job/runs",
        "repeater": f"/runs/{scene.old.pk}/rerun",
        "pauser": f"/runs/{waiting.pk}/pause",
        "stopper": f"/runs/{waiting.pk}/stop",
    }
    for name, path in writes.items():
        api = Api(tokens.create_for_superuser(name))
        assert scene.listed(api=api) == [scene.old.pk]
        assert api.send("POST", path).status_code in (200, 201)
        assert scene.new.pk in scene.listed(api=api), name
    assert scene.listed() == [scene.old.pk]


@pytest.mark.mysql
def test_a_replica_that_lags_is_left_until_it_has_caught_up(scene, monkeypatch, caplog):
    later = Service.objects.get().beat_at + replica.MAX_LAG + timedelta(seconds=1)
    with monkeypatch.context() as patch:
        patch.setattr(replica, "database_now", lambda: later)
        scene.replica.check()
        [finding] = _check_replica([diagnostics.Finding("migrations", "ok", "")])
    assert scene.listed() == scene.both
    assert finding.status == "warning"
    assert "behind" in finding.message
    assert "behind" in caplog.text

    scene.catch_up()
    scene.server.execute("STOP REPLICA SQL_THREAD")
    scene.run("newest output\n")
    assert scene.listed() == scene.both


@pytest.mark.mysql
def test_a_server_with_heartbeats_of_its_own_is_no_replica(scene):
    Service.objects.update(name="another")
    scene.replica.check()
    assert scene.listed() == scene.both


@pytest.mark.mysql
def test_no_write_reaches_the_replica_even_with_every_privilege(scene):
    with pytest.raises(DatabaseError, match="READ ONLY"), scene.replica._in_place_of_primary():
        NodeGroup.objects.create(name="stray")


@pytest.mark.mysql
def test_a_hung_replica_costs_one_wait_and_a_dead_one_none(scene, monkeypatch):
    tries = []
    connect = scene.replica._connection
    monkeypatch.setattr(scene.replica, "_connection", lambda like: tries.append(1) or connect(like))
    with monkeypatch.context() as patch:
        patch.setattr(replica, "CALL_DEADLINE", 1)
        patch.setitem(scene.replica._place["OPTIONS"], "connect_timeout", 1)
        scene.server.process.send_signal(signal.SIGSTOP)
        try:
            assert [scene.listed() for _ in range(3)] == [scene.both] * 3
            scene.time += replica.SHUNNED_FOR  # No check has come back in all that time.
            assert scene.listed() == scene.both
            assert len(tries) == 1
        finally:
            scene.server.process.send_signal(signal.SIGCONT)
    scene.replica.check()
    assert scene.listed() == [scene.old.pk]

    scene.server.kill()
    scene.replica.check()
    tries.clear()
    assert scene.listed() == scene.both
    assert not tries


@pytest.mark.parametrize(
    ("primary", "url", "complaint"),
    [
        ("", "mysql://u:p@replica/db", "needs TICKWORK_DATABASE_URL"),
        ("mysql://u:p@primary/db", "redis://replica", "TICKWORK_REPLICA_URL must look like"),
        ("mysql://u:p@primary/db", "mysql://replica/", "TICKWORK_REPLICA_URL names no database"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, primary, url, complaint):
    monkeypatch.setenv("TICKWORK_DATABASE_URL", primary)
    monkeypatch.setenv("TICKWORK_REPLICA_URL", url)
    with pytest.raises(ImproperlyConfigured, match=complaint):
        databases.replica()
