import signal
import subprocess
import sys
from datetime import timedelta
from ipaddress import ip_network

import pytest
import redis

from monitor.alerting import Ping, RedisWatch
from monitor.dispatch import FallbackSender
from tests.support.domain import PaperNode, define, request_run
from tests.support.receivers import Receiver
from tests.support.waiting import wait_until
from tests.tickwork.core.alerts.support import add_channel, events, execute, later, undelivered
from tickwork.core.cluster import services
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import secrets
from tickwork.core.models import Channel, Node, Role


@pytest.fixture
def receiver(settings, monkeypatch):
    settings.TICKWORK_ALERT_NETWORKS = [ip_network("127.0.0.1/32")]
    monkeypatch.setenv("TICKWORK_ALERT_NETWORKS", "127.0.0.1/32")
    with Receiver() as started:
        yield started


def await_empty_outbox():
    wait_until(lambda: not undelivered(), "the outbox to empty")


def test_a_monitor_tells_of_a_real_failure_with_its_secrets_masked(project, cluster, receiver):
    add_channel(url=receiver.url)
    secrets.save(project, "TOKEN", {"value": "hunter2-hunter2"}, by="ana", now=later())
    run = request_run(define(command='echo "bad token $TOKEN"; exit 3', secrets=["TOKEN"]))
    cluster.trigger()
    complete = run.attempts.with_log_complete().filter(log_complete=True)
    wait_until(complete.exists, "the whole log")
    cluster.monitor()

    (message,) = wait_until(lambda: receiver.messages, "the alert")
    assert (message["event"], message["run"]) == ("failed", run.pk)
    assert message["log"] == "bad token ***"


def test_neither_a_killed_worker_nor_a_flushed_redis_loses_an_alert(
    redis_server, cluster, receiver
):
    add_channel(url=receiver.url)
    paper, client = PaperNode(), redis.Redis.from_url(redis_server.url)
    first = cluster.start("worker")
    receiver.may_answer.clear()
    execute(paper, define("a"), 1)
    wait_until(lambda: receiver.requests, "the first try")
    first.kill()
    second = cluster.start("worker", "--name=second")
    second.await_line("is delivering")

    client.flushall()
    receiver.may_answer.set()
    execute(paper, define("b"), 1)
    Channel.objects.update(busy_until=database_now())  # As when the dead worker's time is up.
    await_empty_outbox()

    ids = [message["id"] for message in receiver.messages if message["task"] == "a"]
    assert len(ids) >= 2
    assert len(set(ids)) == 1
    assert "b" in [message["task"] for message in receiver.messages]
    second.send(signal.SIGTERM)
    assert second.wait() == 0
    assert not services.live(Role.WORKER, later()).filter(name="second").exists()


def test_a_monitor_gives_workers_a_head_start_and_a_hung_receiver_delays_no_other(
    project, receiver
):
    with Receiver() as hung:
        hung.may_answer.clear()
        stuck = add_channel("first", url=hung.url)
        add_channel("second", url=receiver.url)
        now = later()
        execute(PaperNode(), define(), 1, now=now)
        services.beat(Role.WORKER, "idle", now)
        early = FallbackSender(lambda: now)
        early.step()
        assert not early._threads

        FallbackSender(lambda: now + timedelta(seconds=4)).step()
        wait_until(lambda: hung.requests and undelivered() == 1, "the second channel")
        assert stuck.deliveries.get().state == "pending"
    await_empty_outbox()


def test_an_unreachable_redis_is_one_alert_and_a_blink_none(project, redis_server):
    channel, watch = add_channel(), RedisWatch(redis_server.url)
    redis_server.kill()
    watch.look(later())
    assert events(channel) == []
    watch.look(later(seconds=6))
    watch.look(later(seconds=8))
    redis_server.start()
    watch.look(later(minutes=5))
    assert events(channel) == ["redis_down", "recovered"]


def test_the_ping_goes_out_only_while_planning_and_the_database_are_healthy(project):
    start = later()

    def pings_at(seconds, *, beating=True):
        now = start + timedelta(seconds=seconds)
        if beating:
            Node.objects.update(beat_at=now)
        ping.step(now)
        return len(watcher.requests)

    with Receiver() as watcher:
        seeing = 1
        ping = Ping(watcher.url, 60, lambda: seeing)
        PaperNode()
        define(every=3600)
        assert [pings_at(0), pings_at(59), pings_at(60)] == [1, 1, 2]
        assert pings_at(200, beating=False) == 2
        seeing = 0
        assert pings_at(300) == 2
        seeing = 1
        assert pings_at(400) == 3
        assert pings_at(4000) == 3  # Its due time has gone unplanned.


def test_a_worker_without_redis_says_what_it_needs(cluster):
    worker = cluster.start("worker")
    assert worker.wait() == 2
    assert "TICKWORK_REDIS_URL" in worker.output


def test_triggers_and_monitors_load_neither_celery_nor_apprise():
    code = (
        "import sys, django; django.setup(); import trigger.node.main, trigger.direct.link; "
        "import monitor.rounds; "
        "print({'celery', 'kombu', 'apprise'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
