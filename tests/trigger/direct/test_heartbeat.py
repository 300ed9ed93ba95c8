"""Which beats earn a lease."""

import pytest

from tests.support.domain import PaperNode
from tests.support.runs import node
from tickwork.common.synced_clock import SyncedClock
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import nodes
from tickwork.protocol import SessionExpired, Welcome
from trigger.direct.link import DirectLink
from trigger.direct.redis_heartbeat import RedisHeartbeat
from trigger.node.heartbeat import Heartbeat
from trigger.runner.clock import lease_clock


@pytest.fixture
def leases():
    return []


@pytest.fixture
def session_id(project):
    return PaperNode().session_id


@pytest.fixture
def heartbeat(session_id, redis_server, leases, settings, tmp_path):
    gateway, timing = DirectLink("node-1").gateway, settings.TICKWORK_TIMING
    welcome, clock = Welcome(timing.heartbeat, timing.lease), SyncedClock(lease_clock)
    made = Heartbeat(gateway, session_id.incarnation, welcome, tmp_path, clock, leases.append)
    gateway.redis_heartbeat = RedisHeartbeat("node-1", redis_server.url, timing, made.extend)
    made.to_redis = gateway.redis_heartbeat.beat
    return made


def test_a_lease_counts_from_when_its_beat_was_sent(heartbeat, leases, settings, monkeypatch):
    written_at = []
    beat = nodes.beat
    monkeypatch.setattr(
        nodes, "beat", lambda *a, **k: written_at.append(lease_clock()) or beat(*a, **k)
    )

    heartbeat.beat()

    [lease] = leases
    assert lease.granted
    assert lease.until <= written_at[0] + settings.TICKWORK_TIMING.lease


def test_only_the_redis_on_the_nodes_row_extends_a_lease(heartbeat, leases, redis_server):
    def extends():
        leases.clear()
        heartbeat.to_redis()
        return [lease.granted for lease in leases] == [False]

    assert not extends()
    heartbeat.beat()
    assert extends()

    redis_server.kill()
    redis_server.start()
    assert not extends()
    heartbeat.beat()
    assert extends()


def test_a_node_whose_redis_is_down_says_so(heartbeat, redis_server):
    heartbeat.to_redis()
    heartbeat.beat()
    assert node().redis_id

    redis_server.kill()
    heartbeat.to_redis()
    heartbeat.beat()

    assert node().redis_id == ""


def test_a_node_that_was_declared_crashed_gets_no_lease(heartbeat, session_id, leases):
    heartbeat.to_redis()
    heartbeat.beat()
    nodes.declare_crashed(session_id, beats=node().beats, now=database_now())
    leases.clear()

    heartbeat.beat()
    heartbeat.to_redis()

    assert (leases, type(heartbeat.refusal), heartbeat.is_granted) == ([], SessionExpired, False)
