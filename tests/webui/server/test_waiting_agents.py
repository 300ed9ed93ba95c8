"""Agents' long polls and heartbeats, on a real web node."""

import signal
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack

import pytest
import redis
from django.db import connection, transaction

from tests.support.domain import define, request_run
from tests.support.remote import PaperAgent
from tests.support.runs import node
from tests.support.waiting import wait_until
from tests.webui.server.support import Web, answer_on, with_token
from tickwork.common.errors import Outage
from tickwork.core.cluster import notifications, services, wakeups
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import nodes
from tickwork.core.gateway.agents import control
from tickwork.core.models import Node, Run
from tickwork.core.sql import waiting
from tickwork.protocol import SessionExpired
from tickwork.wire import WaitReply
from trigger.remote.gateway import RemoteGateway
from trigger.remote.server import Interruption
from webui.http.threads import MOST_AT_ONCE


@pytest.fixture
def begin_wait():
    """Starts a wait in a thread. Those that are left are interrupted."""
    with ThreadPoolExecutor(100) as threads, ExitStack() as interruptions:

        def begin(agent, **fields):
            interruptions.callback((interruption := Interruption()).set)
            return threads.submit(agent.wait, interruption, **fields)

        yield begin


def test_a_wait_ends_when_the_database_gives_it_a_reason(web, begin_wait):
    agent = PaperAgent(web.url)
    assert agent.wait(seconds=0.5) == WaitReply()

    waiting = begin_wait(agent)
    run = request_run(define())
    assert waiting.result(10) == WaitReply(claim=True)
    [assignment] = agent.claim()
    # As after a claim whose answer was lost.
    assert agent.wait() == WaitReply(reconcile=True)
    assert agent.sync(held=[]).assignments == [assignment]

    held = {assignment.token: "running"}
    assert agent.wait(held=held, seconds=0.5) == WaitReply()
    waiting = begin_wait(agent, held=held)
    Run.objects.filter(pk=run.pk).update(wanted="stopped")
    assert waiting.result(10) == WaitReply(reconcile=True)

    waiting = begin_wait(agent, held={assignment.token: "stopped"})
    nodes.declare_crashed(
        nodes.SessionId(node("far").pk, agent.session), beats=node("far").beats, now=database_now()
    )
    assert isinstance(waiting.exception(10), SessionExpired)


def test_a_drained_agent_is_woken_only_when_that_ends(web, begin_wait):
    agent = PaperAgent(web.url)
    nodes.set_drained("far", True)
    request_run(define())
    assert agent.wait(seconds=0.5) == WaitReply()

    waiting = begin_wait(agent)
    nodes.set_drained("far", False)

    assert waiting.result(10) == WaitReply(claim=True)


def test_heartbeats_that_come_together_are_each_stored_and_answered(web):
    agents = [PaperAgent(web.url, f"far-{number}") for number in range(6)]
    Node.objects.update(lease=1, version="0.1")
    control.request_upgrade("far-1", by="tester")
    agents[0].gateway.leave(agents[0].session)

    with ThreadPoolExecutor(6) as threads:
        beats = [threads.submit(a.beat, disk_free=n) for n, a in enumerate(agents)]

    assert isinstance(beats[0].exception(), SessionExpired)
    grants = [beat.result() for beat in beats[1:]]
    assert {(grant.lease, grant.heartbeat) for grant in grants} == {(30, 5)}
    assert [bool(grant.upgrade_to) for grant in grants] == [True, False, False, False, False]
    rows = Node.objects.order_by("name").values_list("beats", "disk_free", "lease")
    assert list(rows) == [(1, None, 1), *((2, number, 30) for number in range(1, 6))]
    agents[1].gateway.fail_upgrade("No room.")
    assert (node("far-1").upgrade_to, node("far-1").upgrade_error) == ("", "No room.")


def test_a_call_for_another_shard_is_no_verdict(web):
    agent = PaperAgent(web.url)
    stray = RemoteGateway(type(agent.server)(f"{web.url}?shard=7"), "unknown-here")
    with pytest.raises(Outage, match="for shard 7"):
        stray.now()


def test_every_place_with_ready_runs_is_read_however_long_another_line_is(project, monkeypatch):
    monkeypatch.setattr(waiting, "PAGE", 3)
    counts = {"a": 7, "b": 1, "c": 3, "d": 2}
    for group, count in counts.items():
        task = define(group, group=group, concurrency=None)
        for _ in range(count):
            request_run(task)

    read = {place[:2]: len(runs) for place, runs in waiting.first_ready().items()}

    assert read == {("group:a", ""): 3, ("group:b", ""): 1, ("group:c", ""): 2, ("group:d", ""): 2}


def test_wakeups_are_copied_only_while_a_web_node_asks_for_that(project, redis_server):
    with redis.Redis.from_url(redis_server.url, decode_responses=True).pubsub() as channel:
        channel.subscribe(notifications.CHANNEL)
        assert channel.get_message(timeout=10)["type"] == "subscribe"
        wakeups.announce([("group:unasked", "")])
        wakeups.ask_for_copies()
        wakeups.announce([("node:far", "a:b c")] * 2)

        copy = wakeups.read_copy(channel.get_message(timeout=10)["data"])

    assert copy == (("node:far", "a:b c"), 2)


@pytest.mark.mysql
def test_the_console_and_agents_cannot_take_each_others_threads(web):
    agents, headers = [PaperAgent(web.url, f"far-{number}") for number in range(6)], with_token()
    beating, request = agents.pop(), lambda: web.begin("GET", "/api/v1/hold", headers)

    def blocked():
        with connection.cursor() as cursor:
            cursor.execute("SHOW PROCESSLIST")
            return sum("lock" in (row[6] or "") for row in cursor.fetchall())

    with ExitStack() as requests, connection.cursor() as cursor:
        cursor.execute("LOCK TABLES tickwork_token WRITE")
        try:
            stuck = [requests.enter_context(request()) for _ in range(MOST_AT_ONCE + 2)]
            wait_until(lambda: blocked() == MOST_AT_ONCE, "the console's threads to block")
            assert beating.beat().lease == 30
            assert not beating.claim()
        finally:
            cursor.execute("UNLOCK TABLES")
        assert {answer_on(each).status_code for each in stuck} == {200}

    with ThreadPoolExecutor(20) as threads, transaction.atomic():
        list(Node.objects.select_for_update().filter(pk__in=[node(a.name).pk for a in agents]))
        calls = [threads.submit(each.sync, is_leaving=True) for each in agents * 4]
        assert beating.beat().lease == 30
        assert web.http.get("/api/v1/hold", headers=headers).status_code == 200
        assert not any(call.done() for call in calls)
    assert not any(call.exception() for call in calls)


def test_many_waiters_hold_no_threads_wake_one_by_one_and_hold_up_no_stop(
    project, redis_server, tmp_path, begin_wait
):
    with Web(tmp_path) as web:
        agents = [PaperAgent(web.url, f"far-{number}") for number in range(40)]
        wait_until(lambda: services.gateways(database_now()), "the web node to vouch for itself")
        task = define(concurrency=None)
        waits = {begin_wait(agent): agent for agent in agents}
        with redis.Redis.from_url(redis_server.url) as client:
            wait_until(lambda: client.pubsub_numsub(notifications.CHANNEL)[0][1], "a subscriber")
        [worker] = web.workers
        assert worker.num_threads() < 15

        request_run(task)
        assert len(waits[next(as_completed(waits, 10))].claim()) == 1
        web.send(signal.SIGTERM)

        assert web.process.wait(timeout=8) == 0  # Sooner than gunicorn would give up on them.
        ended = [wait.exception(10) for wait in waits]
        assert ended.count(None) < 10
        assert any("is stopping" in str(error) for error in ended)
        assert not services.gateways(database_now())
        assert "Traceback" not in web.output
