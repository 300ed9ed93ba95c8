"""When a silent node is declared crashed, by the default lease of 15 s and its margin of 3 s."""

from datetime import timedelta

import pytest
import redis
from django.db import OperationalError

from monitor.watchdog import Watchdog
from tests.support.domain import PaperNode, define, fresh, request_run
from tests.support.runs import node
from tickwork.core.cluster import redis_beats, services
from tickwork.core.cluster.redis_link import RedisLink
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import nodes
from tickwork.core.models import Event, Node, NodeKind, Role


class Vigil:
    """A monitor on a clock that moves one second a step."""

    def __init__(self, redis_url=None):
        self.now = 1000.0
        self._began = database_now() - timedelta(seconds=self.now)
        self.watchdog = Watchdog("m", RedisLink(redis_url, rest=0), lambda: self.now, interval=1)

    def clock(self):
        return self._began + timedelta(seconds=self.now)

    def web(self, name="web", *, serves_agents=True):
        """A web node's heartbeat, every other second."""
        if self.now % 2 == 0:
            services.beat(Role.WEB, name, self.clock(), serves_agents=serves_agents)

    def watch(self, seconds, meanwhile=lambda: None):
        """Return the node's state at the end."""
        for _ in range(seconds):
            self.watchdog.step(self.clock)
            meanwhile()
            self.now += 1
        return node().state


def beat(paper, redis_id=""):
    return nodes.beat(paper.session_id, redis_id=redis_id, now=database_now())


@pytest.fixture
def paper(project):
    return PaperNode()


@pytest.fixture
def beat_to_redis(paper, redis_server):
    link = RedisLink(redis_server.url)
    beat(paper, redis_beats.send(link, "node-1"))
    return lambda: redis_beats.send(link, "node-1")


def test_a_node_crashes_after_its_lease_and_the_margin(paper):
    task = define(retries=1, retry_delay=0)
    run = request_run(task)
    [attempt] = paper.claim()
    vigil = Vigil()

    assert vigil.watch(19) == "alive"
    assert vigil.watch(1) == "crashed"

    assert (fresh(attempt).state, fresh(attempt).cause) == ("crashed", "node_lost")
    assert [retry.run_id for retry in PaperNode("node-2").claim()] == [run.pk]
    assert "1 attempt crashed with it" in Event.objects.get().message
    assert not beat(paper)


def test_a_node_that_beats_is_left_alone(paper):
    assert Vigil().watch(40, meanwhile=lambda: beat(paper)) == "alive"


def test_a_monitor_that_was_frozen_does_not_count_that_time(paper):
    vigil = Vigil()
    vigil.watch(2)

    vigil.now += 3600

    assert vigil.watch(10) == "alive"
    assert vigil.watch(10) == "crashed"


def test_time_in_which_the_database_took_no_beat_does_not_count(paper, monkeypatch):
    def refuse(*_):
        raise OperationalError(1290, "The server is running with the --read-only option")

    vigil = Vigil()
    vigil.watch(10)
    with monkeypatch.context() as patch:
        patch.setattr(services, "beat", refuse)
        for _ in range(100):
            vigil.now += 1
            with pytest.raises(OperationalError):
                vigil.watch(1)

    assert vigil.watch(9) == "alive"
    assert vigil.watch(2) == "crashed"


def test_a_node_that_beat_since_it_was_seen_is_not_declared_crashed(paper):
    seen = node().beats
    beat(paper)

    assert not nodes.declare_crashed(paper.session_id, beats=seen, now=database_now())


def test_both_heartbeats_must_stand_still(beat_to_redis, redis_server):
    vigil = Vigil(redis_server.url)

    assert vigil.watch(100, meanwhile=beat_to_redis) == "alive"
    assert vigil.watch(19) == "alive"
    assert vigil.watch(1) == "crashed"


def test_redis_beats_alone_count_only_until_max_silence(beat_to_redis, redis_server):
    vigil = Vigil(redis_server.url)

    assert vigil.watch(304, meanwhile=beat_to_redis) == "alive"
    assert vigil.watch(1) == "crashed"


def test_no_node_is_declared_crashed_when_flushes_hide_every_beat(beat_to_redis, redis_server):
    with redis.Redis.from_url(redis_server.url) as client:
        client.flushall()
        vigil = Vigil(redis_server.url)

        assert vigil.watch(60, meanwhile=lambda: (beat_to_redis(), client.flushall())) == "alive"


@pytest.mark.parametrize("trouble", ["no Redis", "another Redis"])
def test_a_monitor_that_cannot_ask_the_nodes_redis_waits_for_max_silence(
    beat_to_redis, redis_server, trouble
):
    redis_server.kill()
    vigil = Vigil(redis_server.start().url if trouble == "another Redis" else None)

    assert vigil.watch(304) == "alive"
    assert vigil.watch(1) == "crashed"


@pytest.fixture
def agent(paper):
    Node.objects.update(kind=NodeKind.AGENT, lease=30, max_silence=30)
    return paper


def test_an_agent_crashes_after_its_lease_and_the_margin_and_never_sooner(agent):
    vigil = Vigil()
    vigil.watch(10, meanwhile=lambda: (vigil.web(), beat(agent)))

    assert vigil.watch(37, meanwhile=vigil.web) == "alive"
    assert vigil.watch(2, meanwhile=vigil.web) == "crashed"


@pytest.mark.parametrize("trouble", ["no web node", "one that cannot serve", "a crash loop"])
def test_time_without_a_gateway_does_not_count_against_an_agent(agent, trouble):
    vigil = Vigil()
    meanwhile = {
        "no web node": lambda: None,
        "one that cannot serve": lambda: vigil.web(serves_agents=False),
        "a crash loop": lambda: vigil.web(f"web:{vigil.now}"),
    }
    vigil.watch(20, meanwhile=vigil.web)

    assert vigil.watch(60, meanwhile=meanwhile[trouble]) == "alive"
    assert vigil.watch(18, meanwhile=vigil.web) == "alive"
    assert vigil.watch(10, meanwhile=vigil.web) == "crashed"


@pytest.fixture
def other(agent):
    """An agent on another machine."""
    other = PaperNode("other")
    Node.objects.filter(name="other").update(kind=NodeKind.AGENT, lease=30, host="elsewhere")
    return other


def test_agents_behind_a_dead_proxy_have_the_rest_of_their_lease_when_it_is_back(agent, other):
    vigil = Vigil()

    assert vigil.watch(200, meanwhile=vigil.web) == "alive"
    assert vigil.watch(20, meanwhile=lambda: (vigil.web(), beat(other))) == "alive"
    assert vigil.watch(10, meanwhile=lambda: (vigil.web(), beat(other))) == "crashed"
    assert node("other").state == "alive"


def test_agents_that_all_stay_silent_crash_after_max_silence(agent, other):
    vigil = Vigil()

    assert vigil.watch(305, meanwhile=vigil.web) == "alive"
    assert vigil.watch(7, meanwhile=vigil.web) == node("other").state == "crashed"


@pytest.mark.parametrize("case", ["another beats", "one machine", "revoked"])
def test_nothing_else_delays_the_verdict_on_an_agent(agent, other, case):
    vigil = Vigil()
    if case == "one machine":
        Node.objects.update(host="same")
    elif case == "revoked":
        PaperNode("third")
        Node.objects.update(kind=NodeKind.AGENT, lease=30)
        Node.objects.filter(name=agent.name).update(revoked_at=database_now())

    def meanwhile():
        vigil.web()
        if case == "another beats" and vigil.now % 5 == 0:
            beat(other)

    assert vigil.watch(41, meanwhile) != "alive"
