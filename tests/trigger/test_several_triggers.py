"""Three triggers on one database and Redis, judged by what the tasks themselves write."""

import signal
from collections import Counter
from datetime import timedelta

import pytest
import redis

from tests.support.domain import define, request_run
from tests.support.runs import await_state
from tests.support.waiting import wait_until
from tickwork.core.claiming.redis_locks import lock_key
from tickwork.core.db.clock import database_now
from tickwork.core.models import Run

pytestmark = pytest.mark.mysql


@pytest.fixture
def triggers(cluster, redis_server):
    roles = [cluster.trigger(f"node-{n}", "--slots=4", joined=False) for n in range(3)]
    for role in roles:
        role.await_line("has joined")
    return roles


def limited_task(cluster, concurrency):
    marks = cluster.shared / "marks"
    command = f"echo in >> {marks}; sleep 0.05; echo out >> {marks}"
    return define("limited", command=command, concurrency=concurrency)


def most_at_once(cluster):
    inside = most = 0
    for mark in cluster.lines("marks"):
        inside += 1 if mark == "in" else -1
        most = max(most, inside)
    return most


def await_successes(count):
    succeeded = Run.objects.filter(state="succeeded")
    wait_until(lambda: succeeded.count() >= count, f"{count} runs to succeed", timeout=90)


def test_each_second_runs_once_and_serial_runs_never_overlap(cluster, triggers):
    start = database_now().replace(microsecond=0) + timedelta(seconds=5)
    seconds = [start + timedelta(seconds=n) for n in range(10)]
    note = f"echo $TICKWORK_TASK $TICKWORK_DUE_AT $TICKWORK_NODE >> {cluster.shared}/due"
    window = {"start_at": seconds[0], "end_at": seconds[-1], "now": start - timedelta(seconds=5)}
    for n in range(20):
        define(f"t{n}", command=note, cron="* * * * * *", overlap="queue", **window)
    serial = limited_task(cluster, 1)
    for _ in range(30):
        request_run(serial, not_before=start)

    await_successes(230)

    notes = [line.split() for line in cluster.lines("due")]
    expected = [(f"t{n}", f"{second:%Y-%m-%dT%H:%M:%SZ}") for n in range(20) for second in seconds]
    assert Counter((task, due) for task, due, _ in notes) == Counter(expected)
    assert len({node for _, _, node in notes}) > 1
    assert cluster.lines("marks") == ["in", "out"] * 30
    assert Run.objects.count() == 230


@pytest.mark.parametrize("fault", ["flush", "restart", "stop", "hang"])
def test_limits_hold_whatever_happens_to_redis(cluster, triggers, redis_server, fault):
    task = limited_task(cluster, 2)
    with redis.Redis.from_url(redis_server.url) as client:
        client.set(lock_key(task.limit_id), "another trigger", px=1000)
        for _ in range(60):
            request_run(task)
        await_successes(5)

        if fault == "flush":
            wait_until(lambda: client.flushall() and len(cluster.lines("marks")) == 120, "the end")
        elif fault == "hang":
            redis_server.process.send_signal(signal.SIGSTOP)
        else:
            redis_server.kill()
    if fault == "restart":
        redis_server.start()

    await_successes(60)
    assert len(cluster.lines("marks")) == 120
    assert most_at_once(cluster) == 2


def test_a_trigger_goes_on_with_other_work_while_a_limit_is_locked(cluster, redis_server):
    cluster.trigger("node-1", "--slots=1")
    locked = define("locked", priority=9)
    with redis.Redis.from_url(redis_server.url) as client:
        client.set(lock_key(locked.limit_id), "another trigger")
        waiting = request_run(locked)

        await_state(request_run(define("other")), "succeeded")
        assert not waiting.attempts.exists()
        client.delete(lock_key(locked.limit_id))

    await_state(waiting, "succeeded")
